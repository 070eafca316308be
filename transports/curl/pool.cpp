#include "transports/curl/pool.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

#include "transports/curl/limits.hpp"

namespace waybill::curl {

Connection::Connection() : multi_(curl_multi_init()), easy_(curl_easy_init()) {
  if (!multi_ || !easy_) throw std::bad_alloc();
}

Connection::~Connection() {
  if (active_socket_ != CURL_SOCKET_BAD) ::shutdown(active_socket_, SHUT_RD);
}

CURLcode Connection::perform(const std::function<Duration()>& get_poll_timeout) {
  auto status = curl_multi_add_handle(multi_.get(), get_easy_handle());
  for (int running_count = 1; status == CURLM_OK && running_count > 0;) {
    status = curl_multi_perform(multi_.get(), &running_count);
    if (status == CURLM_OK && running_count > 0)
      status =
          curl_multi_poll(multi_.get(), nullptr, 0, static_cast<int>(get_poll_timeout().count()), nullptr);
  }
  int queued_message_count = 0;
  const auto* message = curl_multi_info_read(multi_.get(), &queued_message_count);
  const auto result_code = message != nullptr ? message->data.result : CURLE_OUT_OF_MEMORY;
  active_socket_ = CURL_SOCKET_BAD;
  if (message != nullptr) curl_easy_getinfo(get_easy_handle(), CURLINFO_ACTIVESOCKET, &active_socket_);
  curl_multi_remove_handle(multi_.get(), get_easy_handle());
  return result_code;
}

void Connection::track_sockets() {
  for (const auto option : {CURLOPT_OPENSOCKETDATA, CURLOPT_CLOSESOCKETDATA})
    curl_easy_setopt(get_easy_handle(), option, this);
  curl_easy_setopt(
      get_easy_handle(), CURLOPT_OPENSOCKETFUNCTION, +[](void* self, curlsocktype, curl_sockaddr* address) {
        const auto socket = ::socket(address->family, address->socktype, address->protocol);
        if (socket != CURL_SOCKET_BAD) static_cast<Connection*>(self)->tracked_sockets_.insert(socket);
        return socket;
      });
  curl_easy_setopt(
      get_easy_handle(), CURLOPT_CLOSESOCKETFUNCTION, +[](void* self, curl_socket_t socket) {
        static_cast<Connection*>(self)->tracked_sockets_.erase(socket);
        return ::close(socket);
      });
}

void Connection::shutdown_sockets() const {
  for (const auto socket : tracked_sockets_) ::shutdown(socket, SHUT_RDWR);
}

bool Connection::is_connected() const {
  return std::ranges::any_of(tracked_sockets_, [](curl_socket_t socket) {
    pollfd poll_request{socket, POLLRDHUP};
    return ::poll(&poll_request, 1, 0) == 0;
  });
}

ConnectionPool::ConnectionPool() {
  static std::once_flag once;
  std::call_once(once, [] { curl_global_init(CURL_GLOBAL_DEFAULT); });
}

Handle ConnectionPool::acquire(const std::string& key) {
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = std::ranges::find(idle_connections_, key, &IdleConnection::key);
        found != idle_connections_.end()) {
      auto handle = std::move(found->handle);
      idle_connections_.erase(found);
      return handle;
    }
  }
  return std::make_unique<Connection>();
}

void ConnectionPool::release(std::string key, Handle handle) {
  const auto current_time = std::chrono::steady_clock::now();
  // Destroyed after the lock is released, since closing a connection can block.
  std::list<IdleConnection> evicted;
  const std::scoped_lock lock(mutex_);
  idle_connections_.push_front({std::move(key), std::move(handle), current_time});
  while (idle_connections_.size() > limits::max_idle_outbound_connections ||
         current_time - idle_connections_.back().idle_since > limits::outbound_idle_timeout) {
    evicted.splice(evicted.end(), idle_connections_, std::prev(idle_connections_.end()));
  }
}

}  // namespace waybill::curl
