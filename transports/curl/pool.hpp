#pragma once

#include <curl/curl.h>

#include <list>
#include <memory>
#include <mutex>
#include <set>

#include "gateway/base/stream.hpp"
#include "gateway/base/time.hpp"

namespace waybill::curl {

template <auto Free>
struct Deleter {
  void operator()(auto* pointer) const { Free(pointer); }
};

// A libcurl easy handle and its multi handle, which caches the open connection. Used by one thread at a time.
class Connection : NonCopyable {
 public:
  Connection();
  // Sends the protocol's quit command without waiting for the response.
  ~Connection() override;

  CURL* get_easy_handle() const { return easy_.get(); }
  // Runs the transfer. `get_poll_timeout` returns the timeout of each poll of its sockets.
  CURLcode perform(const std::function<Duration()>& get_poll_timeout);

  // libcurl 8.14 leaks an SSH session (82 KiB) unless the server has already responded to the disconnect or
  // the socket is dead. Before a transfer is aborted, shutdown_sockets() therefore shuts down the sockets
  // that were opened since track_sockets().
  void track_sockets();
  void shutdown_sockets() const;
  // Whether one of those sockets is still open at both ends.
  bool is_connected() const;

 private:
  std::set<curl_socket_t> tracked_sockets_;
  std::unique_ptr<CURLM, Deleter<curl_multi_cleanup>> multi_;
  std::unique_ptr<CURL, Deleter<curl_easy_cleanup>> easy_;
  curl_socket_t active_socket_ = CURL_SOCKET_BAD;
};

using Handle = std::unique_ptr<Connection>;
using CurlString = std::unique_ptr<char, Deleter<curl_free>>;

// Owns idle libcurl handles, each with its open connection and TLS session. Thread-safe.
class ConnectionPool : NonCopyable {
 public:
  ConnectionPool();

  // Returns the most recently released handle for `key`, or a new one. Its options are libcurl's defaults.
  Handle acquire(const std::string& key);
  // The handle must have been reset.
  void release(std::string key, Handle handle);

 private:
  struct IdleConnection {
    std::string key;
    Handle handle;
    std::chrono::steady_clock::time_point idle_since;
  };

  std::mutex mutex_;
  // Newest first.
  std::list<IdleConnection> idle_connections_;
};

}  // namespace waybill::curl
