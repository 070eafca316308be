#pragma once

#include <map>

#include "gateway/model/payload_settings.hpp"
#include "transports/curl/pool.hpp"
#include "transports/curl/s3/range_cache.hpp"

namespace waybill::curl {

struct S3Request {
  std::string method;
  // Without the prefix. Empty for the bucket itself.
  std::string object;
  // Sorted, which libcurl 7 does not do before it signs.
  std::map<std::string, std::string> query;
  Stream body;
  // A nonzero `range_size` requests only that range. The response is shorter if the object ends within it.
  std::uint64_t range_offset = 0;
  std::uint64_t range_size = 0;
};

struct S3Response {
  std::string etag;
  std::string body;
};

// Sends signed requests to one bucket. Thread-safe.
class S3Client : NonCopyable {
 public:
  explicit S3Client(Bucket bucket_settings) : bucket(std::move(bucket_settings)) {}

  // Retries after a transient failure. The error is Code::not_found for a missing object, and otherwise a
  // retryable Code::storage with the server's error text.
  Result<S3Response> send_request(const S3Request& request);
  std::string make_url(const std::string& object) const;

  const Bucket bucket;
  RangeCache range_cache;

 private:
  // `is_transient` is set if an immediate retry of the request may succeed.
  Result<S3Response> send_once(const S3Request& request, const std::string& sha256, bool& is_transient);

  ConnectionPool pool_;
};

}  // namespace waybill::curl
