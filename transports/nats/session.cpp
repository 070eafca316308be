#include "transports/nats/session.hpp"

#include <fmt/core.h>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "transports/nats/credentials.hpp"
#include "transports/nats/jetstream.hpp"

namespace waybill::nats {
namespace {

using broker::make_broker_error;

constexpr Duration ping_interval = limits::broker_timeout / 3;
// Also how long closing a session takes.
constexpr Duration reader_poll_interval{100};

bool is_true(const json::object& object, std::string_view name) {
  const auto* value = object.if_contains(name);
  return value != nullptr && value->is_bool() && value->get_bool();
}

Result<json::object> make_connect_options(const json::object& info, const BridgeSettings& settings) {
  json::object options{{"name", "waybill"}, {"lang", "c++"},   {"protocol", 1},
                       {"verbose", false},  {"headers", true}, {"no_responders", true}};
  if (settings.credentials) {
    options["user"] = settings.credentials->user;
    options["pass"] = settings.credentials->password;
  }
  if (!settings.token.empty()) options["auth_token"] = settings.token;
  if (!settings.credentials_file.empty()) {
    const auto signed_nonce = WB_TRY(sign_nonce(settings.credentials_file, get_string_at(info, "/nonce")));
    options["jwt"] = signed_nonce.jwt;
    options["sig"] = signed_nonce.signature;
  }
  return options;
}

}  // namespace

Result<std::shared_ptr<Session>> Session::open(const std::string& url, const BridgeSettings& settings) {
  auto socket = WB_TRY(broker::Socket::connect(url));
  auto session = std::make_shared<Session>(std::move(socket));
  WB_TRY(session->log_in(url, settings));
  session->reader_.emplace([self = session.get()] { return self->poll_socket(); });
  return session;
}

// The server's INFO comes in plain text, and TLS starts after it.
Status Session::log_in(const std::string& url, const BridgeSettings& settings) {
  const auto greeting = WB_TRY(read_operation(now() + limits::broker_connect_timeout));
  boost::system::error_code parse_error;
  const auto parsed = json::parse(greeting.arguments, parse_error);
  if (greeting.name != "info" || !parsed.is_object())
    return make_broker_error("the server does not speak NATS");
  const auto& info = parsed.get_object();
  max_payload_ = get_int64_at(info, "/max_payload");
  const bool server_requires_tls = is_true(info, "tls_required");
  if (server_requires_tls || url.starts_with("tls:") || settings.urls.front().starts_with("tls:")) {
    if (!server_requires_tls && !is_true(info, "tls_available"))
      return make_broker_error("the server does not offer TLS");
    // Nothing that came before the handshake is authenticated.
    unparsed_.clear();
    WB_TRY(socket_->start_tls(settings));
  }
  const auto options = WB_TRY(make_connect_options(info, settings));
  WB_TRY(write("CONNECT " + json::serialize(options) + "\r\nPING\r\n"));
  for (const auto deadline = now() + limits::broker_connect_timeout;;) {
    auto operation = WB_TRY(read_operation(deadline));
    if (operation.name == "pong") return {};
    WB_TRY(dispatch(std::move(operation)));
  }
}

Result<ServerOperation> Session::read_operation(Time deadline) {
  while (now() < deadline) {
    std::string_view remaining = unparsed_;
    if (auto operation = WB_TRY(parse_operation(remaining))) {
      unparsed_.erase(0, unparsed_.size() - remaining.size());
      return *std::move(operation);
    }
    unparsed_ += WB_TRY(socket_->read(std::chrono::ceil<Duration>(deadline - now())));
  }
  return make_broker_error("no answer within " + format_duration(limits::broker_connect_timeout));
}

Duration Session::poll_socket() {
  if (!may_have_input_) socket_->wait_until_readable(reader_poll_interval);
  const std::scoped_lock lock(mutex_);
  if (!status_) return std::chrono::hours(1);
  const auto has_read = read_available();
  if (!has_read) status_ = std::unexpected(has_read.error());
  may_have_input_ = has_read.value_or(true);
  if (may_have_input_) state_changed_.notify_all();
  return Duration::zero();
}

Result<bool> Session::read_available() {
  const auto bytes = WB_TRY(socket_->read(Duration()));
  if (!bytes.empty()) last_read_ = now();
  unparsed_ += bytes;
  std::string_view remaining = unparsed_;
  while (auto operation = WB_TRY(parse_operation(remaining))) WB_TRY(dispatch(*std::move(operation)));
  unparsed_.erase(0, unparsed_.size() - remaining.size());
  if (now() > last_read_ + limits::broker_timeout)
    return make_broker_error("NATS has sent nothing for " + format_duration(limits::broker_timeout));
  if (now() > last_ping_ + ping_interval) {
    last_ping_ = now();
    WB_TRY(write("PING\r\n"));
  }
  return !bytes.empty();
}

Status Session::dispatch(ServerOperation operation) {
  if (operation.name == "ping") return write("PONG\r\n");
  if (operation.name == "-err") return make_broker_error("NATS: " + operation.arguments);
  const auto queue = pending_messages_.find(operation.subscription_id);
  if (queue != pending_messages_.end()) queue->second.push_back(std::move(operation.message));
  return {};
}

// After a failed write, the stream may end in the middle of an operation.
Status Session::write(std::string_view bytes) {
  if (status_) status_ = socket_->write(bytes);
  if (!status_) state_changed_.notify_all();
  return status_;
}

Status Session::publish(const NatsMessage& message, const LeaseCheck& check_lease) {
  const auto bytes = WB_TRY(encode_publish(message));
  const std::scoped_lock lock(mutex_);
  return socket_->guard_writes(check_lease, [&] { return write(bytes); });
}

Result<std::int64_t> Session::subscribe(const std::string& subject, const std::string& group) {
  const std::scoped_lock lock(mutex_);
  const auto id = ++last_subscription_id_;
  WB_TRY(write(fmt::format("SUB {} {}{}{}\r\n", subject, group, group.empty() ? "" : " ", id)));
  pending_messages_.try_emplace(id);
  return id;
}

void Session::unsubscribe(std::int64_t subscription_id) {
  const std::scoped_lock lock(mutex_);
  pending_messages_.erase(subscription_id);
  // A failure is kept in `status_`.
  std::ignore = write(fmt::format("UNSUB {}\r\n", subscription_id));
}

Result<std::optional<NatsMessage>> Session::receive(std::int64_t subscription_id, Duration timeout) {
  std::unique_lock lock(mutex_);
  auto& queue = pending_messages_.at(subscription_id);
  state_changed_.wait_for(lock, timeout, [&] { return !status_ || !queue.empty(); });
  WB_TRY(status_);
  if (queue.empty()) return std::nullopt;
  auto message = std::move(queue.front());
  queue.pop_front();
  return message;
}

Status Session::check_status() {
  const std::scoped_lock lock(mutex_);
  return status_;
}

}  // namespace waybill::nats
