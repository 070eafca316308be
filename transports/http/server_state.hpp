#pragma once

#include <atomic>
#include <boost/asio/io_context.hpp>
#include <list>

#include "gateway/base/thread_pool.hpp"
#include "gateway/interfaces/http.hpp"
#include "transports/http/client_quota.hpp"
#include "transports/http/fair_thread_pool.hpp"
#include "transports/http/limits.hpp"

namespace waybill::http {

// State shared by the connections of one port, which own it jointly with the server. It may outlive the
// server through a retained ResponseWriter.
struct ServerState {
  explicit ServerState(const limits::HttpServer& port_limits) : limits(port_limits) {}

  const limits::HttpServer limits;
  HttpHandler handler;
  std::atomic<bool> is_stopping = false;

  ClientQuota connection_quota{limits.max_connections};
  ClientQuota buffered_body_quota{waybill::limits::max_http_buffered_body_count};
  ClientQuota upload_quota{limits.max_uploads};

  // Each is run by one thread.
  std::list<boost::asio::io_context> event_loops;
  // Separate pools, so that slow transfers cannot starve small requests.
  FairThreadPool handler_threads{waybill::limits::max_http_handler_threads};
  ThreadPool upload_threads{limits.max_uploads};
  ThreadPool sender_threads{waybill::limits::max_http_sender_threads};
};

}  // namespace waybill::http
