#include "transports/curl/s3/store.hpp"

#include <atomic>

#include "gateway/base/thread_pool.hpp"
#include "transports/curl/s3/objects.hpp"
#include "transports/curl/s3/xml.hpp"

namespace waybill::curl {
namespace {

using namespace std::chrono_literals;

// Objects have no locks, so only their age shows that they are unused. One that is still uncommitted after
// this time is uploaded again, well before retention would delete it as an orphan.
constexpr auto max_uncommitted_upload_age = 20min;
// The modification time of a multipart object is the start of its upload.
constexpr auto max_upload_duration = 24h;

struct SharedBucket {
  explicit SharedBucket(Bucket bucket) : client(std::move(bucket)) {}

  S3Client client;
  // The last reference to a blob may be dropped by the group committer, which must not block on S3.
  ThreadPool delete_pool{4};
};

class StoredObject final : public BlobStorage {
 public:
  StoredObject(std::shared_ptr<S3Client> client, Id id) : client_(std::move(client)), id_(id) {}

  std::unique_ptr<Source> open(std::uint64_t offset, std::uint64_t size) const override {
    return read_object(client_, id_.text(), offset, size);
  }

 private:
  std::shared_ptr<S3Client> client_;
  Id id_;
};

class NewObject final : public BlobStorage {
 public:
  NewObject(std::shared_ptr<SharedBucket> bucket, Id id, Blob spooled)
      : bucket_(std::move(bucket)), name_(id.text()), spooled_(std::move(spooled)) {}

  ~NewObject() override {
    if (!uploaded_at_ || is_retained_) return;
    bucket_->delete_pool.post(
        [&client = bucket_->client, name = name_] { std::ignore = client.send_request({"DELETE", name}); });
  }

  std::unique_ptr<Source> open(std::uint64_t offset, std::uint64_t size) const override {
    return spooled_.get_storage().open(offset, size);
  }

  Status sync() override {
    const std::scoped_lock lock(mutex_);
    if (uploaded_at_ && now() < *uploaded_at_ + max_uncommitted_upload_age) return {};
    WB_TRY(upload_object(bucket_->client, name_, spooled_));
    uploaded_at_ = now();
    return {};
  }

  void retain() override { is_retained_ = true; }

 private:
  std::shared_ptr<SharedBucket> bucket_;
  std::string name_;
  Blob spooled_;
  std::mutex mutex_;
  std::optional<Time> uploaded_at_;
  std::atomic<bool> is_retained_ = false;
};

class ObjectWriter final : public BlobWriter {
 public:
  ObjectWriter(std::shared_ptr<SharedBucket> bucket, Id id, std::unique_ptr<BlobWriter> spool)
      : bucket_(std::move(bucket)), id_(id), spool_(std::move(spool)) {}

  Status write(std::string_view bytes) override { return spool_->write(bytes); }

  Result<Blob> finish() override {
    auto spooled = WB_TRY(spool_->finish());
    if (spooled.get_storage().get_inline_bytes()) return spooled;
    return Blob(spooled.get_ref(), std::make_shared<NewObject>(bucket_, id_, spooled));
  }

 private:
  std::shared_ptr<SharedBucket> bucket_;
  Id id_;
  std::unique_ptr<BlobWriter> spool_;
};

class S3Store final : public PayloadStore {
 public:
  S3Store(Bucket bucket, std::unique_ptr<PayloadStore> spool)
      : bucket_(std::make_shared<SharedBucket>(std::move(bucket))), spool_(std::move(spool)) {}

  std::unique_ptr<BlobWriter> create_with_id(Id id) override {
    return std::make_unique<ObjectWriter>(bucket_, id, spool_->create_with_id(id));
  }

  Blob find(const BlobRef& ref) override {
    return {ref, std::make_shared<StoredObject>(std::shared_ptr<S3Client>(bucket_, &client_), ref.id)};
  }

  Status remove(Id blob) override { return remove_marker_file(blob.text()); }

  // Uses a listing, since a failed HEAD has no body with the reason.
  Result<std::optional<std::uint64_t>> get_blob_size(Id blob) override {
    const auto key = client_.bucket.prefix + blob.text();
    const auto page =
        WB_TRY(fetch_listing_page({"GET", "", {{"list-type", "2"}, {"prefix", key}}}, "ListBucketResult"));
    for (const auto& entry : page.children) {
      if (entry["Key"] == key) return parse_integer(entry["Size"]);
    }
    return std::nullopt;
  }

  Status list_blobs(Time before, const Visitor& visit) override {
    const Time started_before = std::min<Time>(before, get_wall_time() - max_upload_duration);
    S3Request request{"GET", "", {{"list-type", "2"}, {"prefix", client_.bucket.prefix}, {"delimiter", "/"}}};
    for (bool has_more_pages = true; has_more_pages;) {
      const auto page = WB_TRY(fetch_listing_page(request, "ListBucketResult"));
      std::vector<Id> ids;
      for (const auto& entry : page.children) {
        const bool is_multipart = parse_integer(entry["Size"]) > std::int64_t{s3_part_bytes};
        const auto modified_at = parse_time(entry["LastModified"]).value_or(Time::max());
        if (const auto id = parse_blob_id(entry);
            id && modified_at < (is_multipart ? started_before : before))
          ids.push_back(*id);
      }
      if (!ids.empty()) WB_TRY(visit(ids));
      has_more_pages = !(request.query["continuation-token"] = page["NextContinuationToken"]).empty();
    }
    return abort_uploads(started_before);
  }

  Status write_marker_file(const std::string& name, const std::string& text) override {
    return upload_object(client_, name, Blob(text));
  }

  Result<std::optional<std::string>> read_marker_file(const std::string& name) override {
    auto response = client_.send_request({"GET", name});
    if (!response && response.error().code == Code::not_found) return std::nullopt;
    return WB_TRY(std::move(response)).body;
  }

  Status remove_marker_file(const std::string& name) override {
    const auto response = client_.send_request({"DELETE", name});
    if (response || response.error().code == Code::not_found) return {};
    return std::unexpected(response.error());
  }

  std::string get_location() const override { return client_.make_url(""); }

 private:
  Result<XmlElement> fetch_listing_page(const S3Request& request, std::string_view root_element_name) {
    const auto response = WB_TRY(client_.send_request(request));
    auto page = XmlElement::parse(response.body);
    if (page.name == root_element_name) return page;
    return make_transient_error(
        Code::storage, "the answer of " + get_location() + " is no " + std::string(root_element_name));
  }

  std::optional<Id> parse_blob_id(const XmlElement& entry) const {
    const auto key = entry["Key"];
    const auto& prefix = client_.bucket.prefix;
    return key.starts_with(prefix) ? Id::parse(key.substr(prefix.size())) : std::nullopt;
  }

  // Aborts the multipart uploads of killed nodes. Those beyond the first page are left for the next call.
  Status abort_uploads(Time before) {
    const auto page = WB_TRY(fetch_listing_page(
        {"GET", "", {{"uploads", ""}, {"prefix", client_.bucket.prefix}}}, "ListMultipartUploadsResult"));
    for (const auto& entry : page.children) {
      // Not every server reports when an upload started, but the id contains the time.
      if (const auto id = parse_blob_id(entry); id && *id < Id::make_lower_bound(before))
        WB_TRY(client_.send_request({"DELETE", id->text(), {{"uploadId", entry["UploadId"]}}}));
    }
    return {};
  }

  const std::shared_ptr<SharedBucket> bucket_;
  S3Client& client_ = bucket_->client;
  const std::unique_ptr<PayloadStore> spool_;
};

}  // namespace

std::unique_ptr<PayloadStore> make_s3_store(Bucket bucket, std::unique_ptr<PayloadStore> spool) {
  return std::make_unique<S3Store>(std::move(bucket), std::move(spool));
}

}  // namespace waybill::curl
