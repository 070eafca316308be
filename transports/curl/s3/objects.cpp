#include "transports/curl/s3/objects.hpp"

#include <atomic>
#include <future>

#include "transports/curl/s3/xml.hpp"

namespace waybill::curl {
namespace {

// One connection to S3 has far less throughput than the network.
constexpr std::size_t max_concurrent_parts = 4;
// The range size starts here and doubles, since some readers need only the start of a document.
constexpr std::uint64_t first_range_bytes = limits::mib;
constexpr std::uint64_t max_range_bytes = 8 * limits::mib;

// Returns the ETag of each part.
Result<std::vector<std::string>> upload_parts(S3Client& client, const std::string& object,
                                              const std::string& upload_id, const Blob& content) {
  std::vector<std::string> etags((content.size() + s3_part_bytes - 1) / s3_part_bytes);
  std::atomic<std::size_t> next_part_index = 0;
  const auto upload_remaining_parts = [&]() -> Status {
    for (auto part_index = next_part_index++; part_index < etags.size(); part_index = next_part_index++) {
      const auto offset = part_index * s3_part_bytes;
      auto response = client.send_request(
          {"PUT",
           object,
           {{"partNumber", std::to_string(part_index + 1)}, {"uploadId", upload_id}},
           content.slice(offset, std::min(s3_part_bytes, content.size() - offset)).to_stream()});
      if (!response) next_part_index = etags.size();
      etags[part_index] = WB_TRY(std::move(response)).etag;
    }
    return {};
  };
  std::vector<std::future<Status>> uploaders(std::min(max_concurrent_parts, etags.size()));
  for (auto& uploader : uploaders)
    uploader = std::async(std::launch::async | std::launch::deferred, upload_remaining_parts);
  for (auto& uploader : uploaders) WB_TRY(uploader.get());
  return etags;
}

Status upload_and_complete(S3Client& client, const std::string& object, const std::string& upload_id,
                           const Blob& content) {
  const auto etags = WB_TRY(upload_parts(client, object, upload_id, content));
  std::string request_body = "<CompleteMultipartUpload>";
  for (std::size_t part_index = 0; part_index < etags.size(); ++part_index)
    request_body += "<Part><PartNumber>" + std::to_string(part_index + 1) + "</PartNumber><ETag>" +
                    etags[part_index] + "</ETag></Part>";
  request_body += "</CompleteMultipartUpload>";
  const auto response = WB_TRY(
      client.send_request({"POST", object, {{"uploadId", upload_id}}, Stream::of(std::move(request_body))}));
  if (XmlElement::parse(response.body).name == "CompleteMultipartUploadResult") return {};
  return make_transient_error(Code::storage,
                              "the server did not confirm the upload of " + client.make_url(object));
}

// Prefetches the next range while the current one is read.
class ObjectSource final : public Source {
 public:
  ObjectSource(std::shared_ptr<S3Client> client, std::string object, std::uint64_t offset, std::uint64_t size)
      : client_(std::move(client)), object_(std::move(object)), offset_(offset), end_(offset + size) {}

  Result<std::string_view> next() override {
    if (range_ && consumed_bytes_ == range_->size()) load_next_range();
    if (!range_) return std::unexpected(range_.error());
    const auto chunk = std::string_view(*range_).substr(consumed_bytes_, limits::chunk_bytes);
    consumed_bytes_ += chunk.size();
    // Prefetching starts only once the reader has consumed more than one chunk.
    if (consumed_bytes_ > limits::chunk_bytes && !pending_range_.valid())
      request_next_range(std::launch::async);
    return chunk;
  }

 private:
  void load_next_range() {
    if (!pending_range_.valid()) request_next_range(std::launch::deferred);
    range_ = pending_range_.valid() ? pending_range_.get() : std::string();
    consumed_bytes_ = 0;
  }

  void request_next_range(std::launch launch_policy) {
    const auto size = std::min(next_range_bytes_, end_ - offset_);
    if (size == 0) return;
    pending_range_ =
        std::async(launch_policy | std::launch::deferred, &ObjectSource::fetch_range, this, offset_, size);
    offset_ += size;
    next_range_bytes_ = std::min(2 * next_range_bytes_, max_range_bytes);
  }

  // The transaction sets of an EDI file are small consecutive ranges of one object. A request for each would
  // be slow, so the first request reads ahead into the range cache.
  Result<std::string> fetch_range(std::uint64_t offset, std::uint64_t size) const {
    if (auto cached = client_->range_cache.find(object_, offset, size)) return *std::move(cached);
    const auto requested_bytes = std::max<std::uint64_t>(size, limits::max_inline_blob_bytes);
    auto response = client_->send_request(
        {.method = "GET", .object = object_, .range_offset = offset, .range_size = requested_bytes});
    if (!response && response.error().code != Code::not_found) return std::unexpected(response.error());
    if (!response || response->body.size() < size) {
      return fail(Code::storage, "the payload " + client_->make_url(object_) +
                                     (response ? " is shorter than what was stored" : " is missing"));
    }
    if (response->body.size() == size) return std::move(response->body);
    client_->range_cache.insert(object_, offset, response->body);
    return response->body.substr(0, size);
  }

  const std::shared_ptr<S3Client> client_;
  const std::string object_;
  std::uint64_t offset_;
  const std::uint64_t end_;
  std::uint64_t next_range_bytes_ = first_range_bytes;
  Result<std::string> range_;
  std::size_t consumed_bytes_ = 0;
  // Declared last, so that its destructor waits for the fetch before the other members are destroyed.
  std::future<Result<std::string>> pending_range_;
};

}  // namespace

Status upload_object(S3Client& client, const std::string& object, const Blob& content) {
  if (content.size() <= s3_part_bytes) {
    WB_TRY(client.send_request({.method = "PUT", .object = object, .body = content.to_stream()}));
    return {};
  }
  const auto create_response = WB_TRY(client.send_request({"POST", object, {{"uploads", ""}}}));
  const auto upload_id = XmlElement::parse(create_response.body)["UploadId"];
  if (upload_id.empty())
    return make_transient_error(Code::storage,
                                "the server began no multipart upload of " + client.make_url(object));
  auto status = upload_and_complete(client, object, upload_id, content);
  if (!status) std::ignore = client.send_request({"DELETE", object, {{"uploadId", upload_id}}});
  return status;
}

std::unique_ptr<Source> read_object(std::shared_ptr<S3Client> client, std::string object,
                                    std::uint64_t offset, std::uint64_t size) {
  return std::make_unique<ObjectSource>(std::move(client), std::move(object), offset, size);
}

}  // namespace waybill::curl
