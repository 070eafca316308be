#pragma once

#include <netinet/in.h>

#include <memory>

#include "gateway/base/fields.hpp"
#include "gateway/base/stream.hpp"

struct bio_st;

namespace waybill::bench {

struct HttpResponse {
  int status = 0;
  Fields headers;
  // Empty with BodyMode::count_only.
  std::string body;
  std::uint64_t body_bytes = 0;
};

// One blocking HTTP connection, much cheaper than libcurl, because the load generator shares CPUs with the
// server under test. It connects to loopback only, and so does not verify certificates. Not thread-safe.
class HttpConnection {
 public:
  enum class BodyMode { store, count_only };

  explicit HttpConnection(const std::string& url);

  // The URL's path and query.
  const std::string& get_target() const { return target_; }
  std::string format_request_header(std::string_view method, std::string_view target, const Fields& headers,
                                    std::uint64_t body_size) const;
  // Connects if necessary. Sends `request_prefix`, which begins with the request header, and then
  // `body_stream`.
  HttpResponse send_request(std::string_view request_prefix, const Stream& body_stream = {},
                            BodyMode body_mode = BodyMode::store);
  void disconnect() { socket_.reset(); }

 private:
  void connect();
  bool send(std::string_view bytes);
  bool send(std::string_view request_prefix, const Stream& body_stream);
  // Returns nullopt if the connection closed before any byte was received.
  std::optional<HttpResponse> receive_response(BodyMode body_mode);

  sockaddr_in address_{};
  bool is_tls_;
  std::string peer_;
  std::string target_;
  std::shared_ptr<bio_st> socket_;
};

// Returns a loopback port that is currently unused.
std::uint16_t find_free_port();

}  // namespace waybill::bench
