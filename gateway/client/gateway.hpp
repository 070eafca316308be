#pragma once

#include <functional>
#include <memory>
#include <string>

#include "gateway/client/message.hpp"
#include "gateway/interfaces/http.hpp"
#include "gateway/model/subject.hpp"

// HTTP client for a gateway's private API.
namespace waybill::client {

struct Connection {
  // The private port, as in http://127.0.0.1:8080.
  std::string url;
  std::string token;
  // PEM certificates to trust instead of the system's root certificates.
  std::string trust;

  // Reads WAYBILL_URL and WAYBILL_TOKEN.
  static Connection from_environment();
};

// Progress, retry and timeout options for one API call.
struct CallOptions {
  // Called at least once a second with the bytes sent and received so far. Returning false cancels the call.
  std::function<bool(std::uint64_t sent, std::uint64_t received)> on_progress;
  // Called after a transient error. To retry, it waits for `delay` and returns true; otherwise it returns
  // false.
  std::function<bool(const Error&, Duration delay)> on_retry;
  // The maximum time without data from the gateway.
  Duration idle_timeout = std::chrono::minutes(2);
};

// Retries transient errors for up to `timeout`, measured from the first failure.
CallOptions make_retry_options(Duration timeout);

// A request to the private API.
struct Call {
  std::string method = "GET";
  // Percent-encoded.
  std::string path;
  Fields query;
  std::string content_type;
  Stream body;
};

struct Accepted {
  std::string conversation;
  std::string transaction_id;
  // True if this transactionID was already committed, so nothing new was sent.
  bool duplicate = false;
};

// A client for one gateway. Copies are cheap and share the HTTP client. Thread-safe.
class Gateway {
 public:
  // Validates the URL and token without connecting, so the gateway need not be up.
  static Result<Gateway> at(Connection connection);

  // Returns after the commit. A missing transactionID is generated first, so retries are idempotent.
  Result<Accepted> publish(Message message, const CallOptions& call_options = {}) const;
  // Fetches the gateway's subject prefix and installation name.
  Result<Installation> installation(const CallOptions& call_options = {}) const;

  // Returns the response body. A problem response becomes an Error with its statusCode and detail.
  Result<std::string> call(const Call& call, const CallOptions& call_options = {}) const;
  // Returns a stream for a payloadUrl. The payload is downloaded in chunks as it is read.
  Stream download(std::string path, std::uint64_t size) const;
  // Pass as `size` to download() to skip the size check.
  static constexpr std::uint64_t unknown_size = UINT64_MAX;

 private:
  class DownloadSource;

  HttpClientRequest make_http_request(const Call& call, const CallOptions& call_options) const;
  Error make_response_error(int status, std::string_view body) const;

  std::shared_ptr<const Connection> connection_;
  std::shared_ptr<HttpClient> http_client_;
};

// Encodes `text` for use as one URL path segment.
std::string percent_encode(std::string_view text);

// Resolves an address to a subject, validates the fields, and generates a transactionID if there is none.
Result<Message> prepare_for_publish(Message message);

}  // namespace waybill::client
