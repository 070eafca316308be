#pragma once

#include "gateway/interfaces/bridge.hpp"
#include "protocols/nats/protocol.hpp"

namespace waybill::nats {

class Session;

// Unsubscribes when its last copy is destroyed.
class Subscription {
 public:
  Subscription(std::shared_ptr<Session> session, std::int64_t id);

  // Returns nullopt if no message arrives within `timeout`.
  Result<std::optional<NatsMessage>> receive_message(Duration timeout);
  // Like receive_message(), but fails if no message arrives before `deadline`.
  Result<NatsMessage> wait_for_message(Time deadline = now() + limits::broker_timeout);

 private:
  struct Handle;
  std::shared_ptr<Handle> handle_;
};

// A connection to the first reachable server of the bridge. It never reconnects, so that every outage is
// detected. Copies share one thread-safe Session.
class Connection {
 public:
  static Result<Connection> open(const BridgeSettings& settings);

  Status publish(const NatsMessage& message, const LeaseCheck& check_lease = {});
  // Members of a `group` share its messages.
  Result<Subscription> subscribe(const std::string& subject, const std::string& group = "");
  Result<NatsMessage> send_request(const std::string& subject, const std::string& data);
  Status check_status() const;
  std::uint64_t get_max_payload() const;

 private:
  explicit Connection(std::shared_ptr<Session> session) : session_(std::move(session)) {}

  std::shared_ptr<Session> session_;
};

// Returns a unique subject for replies.
std::string make_inbox_subject();

}  // namespace waybill::nats
