#pragma once

#include <memory>
#include <optional>

#include "gateway/base/fields.hpp"
#include "gateway/base/stream.hpp"
#include "gateway/base/time.hpp"
#include "gateway/model/trading_config.hpp"

// Interfaces of the HTTP server and the HTTP client.
namespace waybill {

struct HttpRequest {
  std::string method;
  // Percent-decoded, as is the query, in which '+' is a space.
  std::string path;
  Fields query;
  Fields headers;
  // The client's IP address.
  std::string peer;
  // The key for per-client limits: `peer`, or its /64 prefix for IPv6.
  std::string network;
  // DER, if the client proved possession of the certificate's key. The certificate itself has not been
  // validated.
  std::string client_certificate;
  // Reading blocks until bytes arrive, and fails with Code::truncated if they stop. Valid until the handler
  // returns; the handler need not read it to the end.
  Source* body = nullptr;
};

struct HttpResponse {
  int status = 200;
  Fields headers;
  Stream body;
};

// Sends the response to one request. It may be stored and used later from any thread, and blocks no thread
// meanwhile.
class ResponseWriter : public NonCopyable {
 public:
  // Call at most once. `on_written` receives whether the entire response was written to the connection; it
  // must not block.
  virtual void respond(HttpResponse response, std::function<void(bool)> on_written = {}) = 0;
  // Whether the client has closed the connection.
  virtual bool is_disconnected() const = 0;
};

// Runs on a thread that may block.
using HttpHandler = std::function<void(const HttpRequest&, const std::shared_ptr<ResponseWriter>&)>;

struct HttpClientRequest {
  std::string method = "POST";
  Endpoint endpoint;
  // Appended to the URL's own query, encoded.
  Fields query;
  // These override `endpoint.headers`. A line break in a header fails the request.
  Fields headers;
  Stream body;
  // Receives the sent and received byte counts at least once a second. Returning false aborts the request.
  std::function<bool(std::uint64_t, std::uint64_t)> on_progress;
  // The response body is truncated at this size, and the remainder is not read.
  std::optional<std::uint64_t> max_response_bytes;
};

struct HttpClientResponse {
  int status = 0;
  Fields headers;
};

class HttpClient : public NonCopyable {
 public:
  // Blocks and is thread-safe. Any HTTP status is a success. Without a response it fails with a transient
  // Code::no_http_response that names the stage and the peer. Does not follow redirects.
  virtual Result<HttpClientResponse> send_request(const HttpClientRequest& request, Sink& response_body) = 0;
};

}  // namespace waybill
