#pragma once

#include <memory>

#include "gateway/interfaces/http.hpp"
#include "gateway/model/settings.hpp"
#include "transports/http/limits.hpp"

namespace waybill::http {

struct ServerOptions {
  ListenSettings listen_settings;
  // Requests a certificate from TLS clients, without requiring one.
  bool request_client_certificates = false;
  limits::HttpServer limits;
};

// An HTTP/1.1 server on one port, with optional TLS. Owns its I/O and handler threads; the destructor stops
// it.
class Server : public NonCopyable {
 public:
  // Binds the port; connections queue until serve(). An error names the address or the TLS file that caused
  // it.
  static Result<std::unique_ptr<Server>> bind(const ServerOptions& options);

  virtual std::uint16_t get_port() const = 0;
  virtual void serve(HttpHandler handler) = 0;
  // Stops accepting, lets requests in progress finish for up to `grace_period`, closes the remaining
  // connections, and returns once no handler is running. A retained ResponseWriter stays safe to call, even
  // after the server is destroyed.
  virtual void stop(Duration grace_period) = 0;
};

}  // namespace waybill::http
