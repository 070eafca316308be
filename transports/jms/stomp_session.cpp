#include "transports/jms/stomp_session.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace waybill::jms {
namespace {

// Heartbeats are sent far more often than advertised, since brokers tolerate no delay.
constexpr Duration advertised_heartbeat_interval = limits::broker_timeout;
constexpr Duration heartbeat_send_interval = advertised_heartbeat_interval / 6;
constexpr Duration requested_heartbeat_interval = limits::broker_timeout / 3;

}  // namespace

Result<std::unique_ptr<StompSession>> StompSession::open(BrokerConnection broker) {
  auto session = std::make_unique<StompSession>(std::move(broker));
  WB_TRY(session->log_in());
  return session;
}

Status StompSession::log_in() {
  Fields headers{{"accept-version", "1.2"},
                 {"host", get_settings().virtual_host.empty() ? broker_.socket->get_host()
                                                              : get_settings().virtual_host},
                 {"heart-beat", fmt::format("{},{}", advertised_heartbeat_interval.count(),
                                            requested_heartbeat_interval.count())}};
  if (const auto& login = get_settings().credentials)
    headers.set_all({{"login", login->user}, {"passcode", login->password}});
  WB_TRY(write(stomp::write_frame({"CONNECT", headers})));
  const auto response = WB_TRY(wait_for_frame());
  if (response.command != "CONNECTED" || response.headers.get("version") != "1.2")
    return make_broker_error("the broker does not speak STOMP 1.2");
  const auto heartbeat_header = response.headers.get("heart-beat");
  const auto offered_interval_ms =
      parse_integer(trim(heartbeat_header.substr(0, heartbeat_header.find(',')))).value_or(0);
  if (offered_interval_ms > 0)
    broker_heartbeat_interval_ = std::clamp<Duration>(Duration(offered_interval_ms),
                                                      requested_heartbeat_interval, limits::max_pull_wait);
  is_artemis_ = response.headers.get("server").contains("Artemis");
  return {};
}

Status StompSession::refill_buffer(Time deadline) {
  WB_TRY(send_heartbeat_if_due());
  unparsed_ = WB_TRY(
      broker_.socket->read(std::min(std::chrono::ceil<Duration>(deadline - now()), heartbeat_send_interval)));
  if (!unparsed_.empty()) last_read_ = now();
  if (broker_heartbeat_interval_ > Duration() && now() > last_read_ + 3 * broker_heartbeat_interval_)
    return make_broker_error("the broker has stopped sending heartbeats");
  return {};
}

Result<std::optional<StompFrame>> StompSession::receive_frame(Duration timeout) {
  for (const auto deadline = now() + timeout;;) {
    if (unparsed_.empty()) WB_TRY(refill_buffer(deadline));
    if (unparsed_.empty() && now() >= deadline) return std::nullopt;
    if (!body_) body_ = broker_.store.create();
    auto frame_header = WB_TRY(parser_.read(unparsed_, *body_));
    // An endless frame, or a flood of heartbeats, must not block the caller.
    if (!frame_header && now() >= deadline + std::chrono::seconds(1)) return std::nullopt;
    if (!frame_header) continue;
    // Omits the body, which echoes the client's frame and may contain the password.
    if (frame_header->command == "ERROR")
      return make_broker_error("the broker says: " + frame_header->headers.get("message"));
    auto body = WB_TRY(std::exchange(body_, nullptr)->finish());
    return StompFrame{*std::move(frame_header), std::move(body)};
  }
}

Result<StompFrame> StompSession::wait_for_frame(Time deadline) {
  auto frame = WB_TRY(receive_frame(std::chrono::ceil<Duration>(deadline - now())));
  if (!frame)
    return make_broker_error("the broker did not answer within " + format_duration(limits::broker_timeout));
  return *std::move(frame);
}

Status StompSession::write(std::string_view frames) {
  if (!frames.empty()) last_written_ = now();
  return broker_.socket->write(frames);
}

Status StompSession::send_heartbeat_if_due() {
  return now() < last_written_ + heartbeat_send_interval ? Status() : write("\n");
}

Fields StompSession::make_destination_headers(const JmsDestination& destination,
                                              const char* routing_type_header) const {
  if (is_artemis_)
    return {{"destination", destination.name},
            {routing_type_header, destination.is_topic ? "MULTICAST" : "ANYCAST"}};
  return {{"destination", (destination.is_topic ? "/topic/" : "/queue/") + destination.name}};
}

}  // namespace waybill::jms
