#include "transports/curl/s3/client.hpp"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <thread>

#include "gateway/base/limits.hpp"
#include "gateway/base/strings.hpp"
#include "transports/curl/s3/xml.hpp"
#include "transports/curl/transfer.hpp"

namespace waybill::curl {
namespace {

// A page of a listing has 1,000 names of up to 1 KiB.
constexpr std::size_t max_s3_response_bytes = 4 * limits::mib;
constexpr int max_s3_attempts = 4;

// The digest is signed, so the server can reject a body that was modified in transit.
Result<std::string> compute_sha256(const Stream& body) {
  const std::unique_ptr<EVP_MD_CTX, Deleter<EVP_MD_CTX_free>> context(EVP_MD_CTX_new());
  bool succeeded = context && EVP_DigestInit(context.get(), EVP_sha256()) == 1;
  const auto source = body.open();
  for (auto chunk = WB_TRY(source->next()); succeeded && !chunk.empty(); chunk = WB_TRY(source->next()))
    succeeded = EVP_DigestUpdate(context.get(), chunk.data(), chunk.size()) == 1;
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  if (!succeeded ||
      EVP_DigestFinal(context.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr) != 1)
    return fail(Code::internal, "OpenSSL cannot compute SHA-256");
  return to_hex(digest);
}

class BoundedStringSink final : public Sink {
 public:
  BoundedStringSink(std::string& text, std::size_t max_bytes) : text_(text), max_bytes_(max_bytes) {}

  Status write(std::string_view bytes) override {
    if (bytes.size() > max_bytes_ - text_.size())
      return make_transient_error(Code::storage, "the answer is longer than what was asked for");
    text_ += bytes;
    return {};
  }

 private:
  std::string& text_;
  std::size_t max_bytes_;
};

std::vector<std::string> build_s3_header_lines(const S3Request& request, const std::string& sha256) {
  std::vector<std::string> lines{"x-amz-content-sha256: " + sha256};
  if (request.range_size > 0) {
    lines.push_back("Range: bytes=" + std::to_string(request.range_offset) + '-' +
                    std::to_string(request.range_offset + request.range_size - 1));
  }
  return lines;
}

std::string describe_error_response(long status, const XmlElement& error, std::string_view body) {
  constexpr std::size_t max_detail_chars = 300;
  const auto detail =
      error.name == "Error" ? error["Code"] + ": " + error["Message"] : std::string(trim(body));
  return "the server answered " + std::to_string(status) + (detail.empty() ? "" : " ") +
         escape_unprintable(detail.substr(0, max_detail_chars));
}

}  // namespace

std::string S3Client::make_url(const std::string& object) const {
  return bucket.endpoint.url + '/' + bucket.prefix + object;
}

Result<S3Response> S3Client::send_request(const S3Request& request) {
  using namespace std::chrono_literals;
  const auto sha256 = WB_TRY(compute_sha256(request.body));
  const auto deadline = now() + bucket.endpoint.timeout;
  for (int attempt = 1;; ++attempt) {
    bool is_transient = false;
    auto response = send_once(request, sha256, is_transient);
    if (response) return response;
    if (!is_transient || attempt == max_s3_attempts || now() >= deadline) {
      response.error().message.insert(0, request.method + ' ' + make_url(request.object) + " failed: ");
      return response;
    }
    std::this_thread::sleep_for(compute_backoff(100ms, 1s, attempt));
  }
}

Result<S3Response> S3Client::send_once(const S3Request& request, const std::string& sha256,
                                       bool& is_transient) {
  auto url = WB_TRY(
      Url::parse(request.object.empty() ? bucket.endpoint.url : make_url(request.object), {"https", "http"}));
  // Not encoded by libcurl, which would write and sign lowercase percent escapes.
  for (const auto& [name, value] : request.query)
    url.text += (url.text.contains('?') ? '&' : '?') + name + '=' + percent_encode(value);
  S3Response response;
  response.body.reserve(request.range_size);
  BoundedStringSink body(response.body, std::max<std::size_t>(request.range_size, max_s3_response_bytes));
  Transfer transfer(pool_, bucket.endpoint, url);
  transfer.set_option(CURLOPT_AWS_SIGV4, ("aws:amz:" + bucket.region + ":s3").c_str());
  transfer.set_option(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  transfer.set_list_option(CURLOPT_HTTPHEADER, build_s3_header_lines(request, sha256));
  if (request.method == "PUT" || request.method == "POST") {
    transfer.set_option(CURLOPT_UPLOAD, 1L);
    transfer.set_option(CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(request.body.size));
    transfer.set_request_body(request.body);
  }
  transfer.set_line_callback([&](std::string_view line) -> Status {
    constexpr std::string_view etag = "etag:";
    if (iequals(line.substr(0, etag.size()), etag)) response.etag = trim(line.substr(etag.size()));
    return {};
  });
  transfer.set_response_sink(body);
  is_transient = true;
  WB_TRY(transfer.perform(Code::storage));

  const auto status = transfer.get_info(CURLINFO_RESPONSE_CODE);
  if (status == 416) return S3Response();
  const bool is_success = request.range_size > 0 ? status == 206 : status / 100 == 2;
  // The end of a multipart upload can fail after its status was sent.
  const auto error = is_success && request.method != "POST" ? XmlElement() : XmlElement::parse(response.body);
  if (is_success && error.name != "Error") return response;
  is_transient = is_success || status >= 500 || status == 429 || error["Code"] == "RequestTimeout";
  const auto message =
      describe_error_response(status, error, status / 100 == 2 ? "" : std::string_view(response.body));
  if (error["Code"] == "NoSuchKey") return fail(Code::not_found, message);
  return make_transient_error(Code::storage, message);
}

}  // namespace waybill::curl
