#include "transports/nats/connection.hpp"

#include "transports/nats/session.hpp"

namespace waybill::nats {

struct Subscription::Handle : NonCopyable {
  Handle(std::shared_ptr<Session> parent_session, std::int64_t subscription_id)
      : session(std::move(parent_session)), id(subscription_id) {}
  ~Handle() override { session->unsubscribe(id); }

  const std::shared_ptr<Session> session;
  const std::int64_t id;
};

Subscription::Subscription(std::shared_ptr<Session> session, std::int64_t id)
    : handle_(std::make_shared<Handle>(std::move(session), id)) {}

Result<std::optional<NatsMessage>> Subscription::receive_message(Duration timeout) {
  constexpr int no_responders_status = 503;
  auto message = WB_TRY(handle_->session->receive(handle_->id, timeout));
  if (message && message->status == no_responders_status && message->reply_subject.empty())
    return broker::make_broker_error("JetStream does not answer; is it enabled for this server and account?");
  return message;
}

Result<NatsMessage> Subscription::wait_for_message(Time deadline) {
  auto message = WB_TRY(receive_message(std::chrono::ceil<Duration>(deadline - now())));
  if (!message) return broker::make_broker_error("NATS did not answer before the timeout");
  return *std::move(message);
}

Result<Connection> Connection::open(const BridgeSettings& settings) {
  std::vector<std::string> error_messages;
  for (const auto& url : settings.urls) {
    auto session = Session::open(url, settings);
    if (session) return Connection(*std::move(session));
    error_messages.push_back(url + ": " + session.error().message);
  }
  return make_transient_error(Code::unavailable, "cannot connect to " + join(error_messages, "; "));
}

Status Connection::publish(const NatsMessage& message, const LeaseCheck& check_lease) {
  return session_->publish(message, check_lease);
}

Result<Subscription> Connection::subscribe(const std::string& subject, const std::string& group) {
  const auto id = WB_TRY(session_->subscribe(subject, group));
  return Subscription(session_, id);
}

Result<NatsMessage> Connection::send_request(const std::string& subject, const std::string& data) {
  const auto inbox = make_inbox_subject();
  auto replies = WB_TRY(subscribe(inbox));
  WB_TRY(publish({.subject = subject, .data = data, .reply_subject = inbox}));
  // Shorter than the default timeout: a cluster drops requests while it elects a leader.
  return replies.wait_for_message(now() + limits::broker_timeout / 3);
}

Status Connection::check_status() const { return session_->check_status(); }

std::uint64_t Connection::get_max_payload() const { return session_->get_max_payload(); }

std::string make_inbox_subject() { return "_INBOX." + Id::make().text(); }

}  // namespace waybill::nats
