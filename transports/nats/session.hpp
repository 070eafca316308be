#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>

#include "gateway/base/thread_pool.hpp"
#include "protocols/nats/protocol.hpp"
#include "transports/broker/socket.hpp"

namespace waybill::nats {

// An authenticated connection to one server. Thread-safe: one mutex serializes all use of the socket and its
// TLS state. A dedicated thread reads continuously, since a server disconnects a slow client.
class Session : NonCopyable {
 public:
  static Result<std::shared_ptr<Session>> open(const std::string& url, const BridgeSettings& settings);
  explicit Session(std::unique_ptr<broker::Socket> socket) : socket_(std::move(socket)) {}

  Status publish(const NatsMessage& message, const LeaseCheck& check_lease);
  // Returns the subscription's id.
  Result<std::int64_t> subscribe(const std::string& subject, const std::string& group);
  void unsubscribe(std::int64_t subscription_id);
  // Returns nullopt if no message arrives within `timeout`.
  Result<std::optional<NatsMessage>> receive(std::int64_t subscription_id, Duration timeout);
  // Fails once the connection is lost, or the server has reported an error such as a missing permission.
  Status check_status();
  std::uint64_t get_max_payload() const { return max_payload_; }

 private:
  Status log_in(const std::string& url, const BridgeSettings& settings);
  Result<ServerOperation> read_operation(Time deadline);
  Duration poll_socket();
  // Returns whether any bytes were read.
  Result<bool> read_available();
  Status dispatch(ServerOperation operation);
  Status write(std::string_view bytes);

  const std::unique_ptr<broker::Socket> socket_;
  std::uint64_t max_payload_ = 0;
  std::mutex mutex_;
  std::condition_variable state_changed_;
  Status status_;
  std::string unparsed_;
  // By subscription id. The consumers' flow control windows bound the queue sizes.
  std::map<std::int64_t, std::deque<NatsMessage>> pending_messages_;
  std::int64_t last_subscription_id_ = 0;
  Time last_read_ = now();
  Time last_ping_ = now();
  // Only the reader uses this.
  bool may_have_input_ = true;
  std::optional<PeriodicTask> reader_;
};

}  // namespace waybill::nats
