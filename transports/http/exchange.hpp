#pragma once

#include "gateway/interfaces/http.hpp"

namespace waybill::http {

class Connection;

// A request that is ready for its handler.
struct Exchange {
  std::shared_ptr<Connection> connection;
  HttpRequest request;
  // The whole body, or its start if `is_streamed`, in which case the remainder is read from the connection.
  std::string buffered_body;
  bool is_streamed = false;
  // The status that the handler's read returns after the last byte.
  Status body_status;
};

// Calls `handler`. If it throws, or drops its ResponseWriter without responding, the client gets a 500
// response.
void run_handler(const HttpHandler& handler, Exchange exchange);

}  // namespace waybill::http
