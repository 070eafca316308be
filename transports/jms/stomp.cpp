#include <algorithm>

#include "gateway/model/field_names.hpp"
#include "transports/jms/stomp_session.hpp"

namespace waybill::jms {
namespace {

bool is_stomp_header(std::string_view name) {
  constexpr std::array stomp_headers{"ack",         "content-length", "content-type", "correlation-id",
                                     "destination", "expires",        "message-id",   "persistent",
                                     "priority",    "redelivered",    "timestamp",    "subscription"};
  return std::ranges::count(stomp_headers, name) > 0;
}

InboundBusMessage make_bus_message(const StompFrame& frame, const JmsDestination& queue) {
  const auto& headers = frame.headers;
  InboundBusMessage bus_message{
      .id = headers.get("message-id"),
      .is_redelivered = headers.get("redelivered") == "true",
      .ack_handle = headers.get("ack"),
      .standard = queue.standard,
      .suffix = queue.suffix,
      .body = frame.body.to_stream(),
      .expires_at = to_expiry_time(parse_integer(headers.get("expires")).value_or(0))};
  // Artemis uses the message's number in its journal, which is not unique across journals.
  if (!bus_message.id.starts_with("ID:")) bus_message.id += '-' + headers.get("timestamp");
  for (const auto& [name, value] : headers) {
    if (!is_stomp_header(name)) bus_message.fields.add(name, value);
  }
  bus_message.fields.set_unless_empty(field::correlation, headers.get("correlation-id"));
  if (!bus_message.fields.find(field::content_type))
    bus_message.fields.set_unless_empty(field::content_type, headers.get("content-type"));
  if (frame.is_oversized) {
    bus_message.decode_error =
        Error{Code::too_large, "the message's properties are larger than the limit of " +
                                   std::to_string(limits::max_fields_bytes) + " bytes"};
  }
  return bus_message;
}

class StompConsumer final : public BusConsumer {
 public:
  explicit StompConsumer(std::unique_ptr<StompSession> session) : session_(std::move(session)) {}

  Status subscribe() override {
    const auto window = std::to_string(limits::bridge_window_messages);
    for (std::size_t i = 0; i < queues_.size(); ++i) {
      auto headers = session_->make_destination_headers(queues_[i], "subscription-type");
      headers.set_all({{"id", std::to_string(i)},
                       {"ack", "client-individual"},
                       {"activemq.prefetchSize", window},
                       {"consumer-window-size", std::to_string(limits::bridge_window_bytes)}});
      WB_TRY(session_->write(stomp::write_frame({"SUBSCRIBE", headers})));
    }
    return {};
  }

  Result<std::vector<InboundBusMessage>> receive(Duration timeout) override {
    std::vector<InboundBusMessage> bus_messages;
    for (std::uint64_t batch_bytes = 0; std::ssize(bus_messages) < limits::bridge_window_messages &&
                                        batch_bytes < limits::max_bridge_batch_bytes;) {
      const auto frame = WB_TRY(session_->receive_frame(bus_messages.empty() ? timeout : Duration()));
      if (!frame) break;
      const std::size_t queue_index = parse_integer(frame->headers.get("subscription")).value_or(-1);
      if (frame->command != "MESSAGE" || queue_index >= queues_.size())
        return make_broker_error("the broker sent a " + frame->command + " that belongs to no subscription");
      batch_bytes += frame->body.size();
      bus_messages.push_back(make_bus_message(*frame, queues_[queue_index]));
    }
    return bus_messages;
  }

  // Never sends NACK, on which ActiveMQ moves the message to its dead letter queue.
  Status acknowledge(const std::vector<InboundBusMessage>& committed) override {
    std::string frames;
    for (const auto& bus_message : committed)
      frames += stomp::write_frame({"ACK", {{"id", bus_message.ack_handle}}});
    return session_->write(frames);
  }

  Status keep_alive(const std::vector<InboundBusMessage>& /*held*/) override {
    return session_->send_heartbeat_if_due();
  }

 private:
  std::unique_ptr<StompSession> session_;
  const std::vector<JmsDestination> queues_ = list_inbound_queues(session_->get_settings());
};

class StompProducer final : public BusProducer {
 public:
  explicit StompProducer(std::unique_ptr<StompSession> session) : session_(std::move(session)) {}

  std::uint64_t get_max_message_bytes() const override { return session_->get_settings().max_message_bytes; }

  Status send(std::vector<OutboundBusMessage>& bus_messages, const LeaseCheck& check_lease) override {
    return session_->get_socket().guard_writes(check_lease,
                                               [&] { return send_in_transaction(bus_messages); });
  }

 private:
  // The broker syncs its disk once, and discards all messages if the lease expires before the COMMIT.
  Status send_in_transaction(std::vector<OutboundBusMessage>& bus_messages) {
    WB_TRY(session_->receive_frame(Duration()));
    if (bus_messages.empty()) return {};
    const auto transaction = Id::make().text();
    auto frames = stomp::write_frame({"BEGIN", {{"transaction", transaction}}});
    for (const auto& bus_message : bus_messages) {
      frames += WB_TRY(encode_send_frame(bus_message, transaction));
      if (frames.size() >= limits::chunk_bytes) WB_TRY(session_->write(std::exchange(frames, {})));
    }
    WB_TRY(session_->write(frames));
    // A broker may reject one message and still commit the others, so every receipt is awaited before the
    // COMMIT.
    const auto deadline = now() + limits::broker_timeout;
    for (std::size_t i = 0; i < bus_messages.size(); ++i) WB_TRY(wait_for_receipt(transaction, deadline));
    WB_TRY(session_->write(
        stomp::write_frame({"COMMIT", {{"transaction", transaction}, {"receipt", "commit"}}})));
    WB_TRY(wait_for_receipt("commit", now() + limits::broker_timeout));
    for (auto& bus_message : bus_messages) bus_message.is_published = true;
    return {};
  }

  Status wait_for_receipt(const std::string& id, Time deadline) {
    const auto response = WB_TRY(session_->wait_for_frame(deadline));
    if (response.command == "RECEIPT" && response.headers.get("receipt-id") == id) return {};
    return make_broker_error("the broker sent a " + response.command +
                             " in place of the receipt that was due");
  }

  Result<std::string> encode_send_frame(const OutboundBusMessage& bus_message,
                                        const std::string& transaction) const {
    const auto& settings = session_->get_settings();
    const auto body = WB_TRY(read_all(*bus_message.body.open(), get_max_message_bytes()));
    auto headers = session_->make_destination_headers(
        resolve_destination(settings, bus_message.standard, bus_message.suffix), "destination-type");
    headers.set_all({{"transaction", transaction}, {"receipt", transaction}, {"persistent", "true"}});
    headers.set_unless_empty("correlation-id", get_correlation_id(bus_message));
    if (const auto expiry = compute_expiry_ms(settings); expiry > 0)
      headers.add("expires", std::to_string(expiry));
    for (const auto& [name, value] : bus_message.fields) headers.add(name, value);
    // ActiveMQ's Java client throws on a text message with a character beyond U+FFFF that came over STOMP.
    const bool is_text =
        is_text_message(settings, body) && body.find_first_of("\xf0\xf1\xf2\xf3\xf4") == std::string::npos;
    return stomp::write_frame({"SEND", std::move(headers)}, body, !is_text);
  }

  std::unique_ptr<StompSession> session_;
};

}  // namespace

Result<std::unique_ptr<BusConsumer>> open_stomp_consumer(BrokerConnection broker) {
  auto session = WB_TRY(StompSession::open(std::move(broker)));
  return std::make_unique<StompConsumer>(std::move(session));
}

Result<std::unique_ptr<BusProducer>> open_stomp_producer(BrokerConnection broker) {
  auto session = WB_TRY(StompSession::open(std::move(broker)));
  return std::make_unique<StompProducer>(std::move(session));
}

}  // namespace waybill::jms
