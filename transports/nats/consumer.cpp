#include <fmt/core.h>

#include <algorithm>

#include "gateway/model/field_names.hpp"
#include "transports/nats/jetstream.hpp"

namespace waybill::nats {
namespace {

constexpr const char* confirm_to_field = "confirmTo";
constexpr const char* gateway_queue_group = "waybill";
// The delay before the messages of a dead node are redelivered.
constexpr std::chrono::seconds ack_wait{8};
constexpr std::chrono::seconds consumer_check_interval{3};

std::string get_consumer_name(Suffix suffix) {
  return suffix == Suffix::initiator_request ? "requests" : "responses";
}

// The gateway may have permissions that the publisher lacks, so it replies to inbox subjects only.
bool is_inbox(std::string_view subject) { return subject.starts_with("_INBOX") && check_subject(subject); }

class NatsConsumer final : public BusConsumer {
 public:
  NatsConsumer(const BridgeSettings& settings, JetStream stream)
      : root_(settings.subject_prefix), stream_(std::move(stream)) {}

  // One consumer for each suffix, so that blocked requests do not delay responses.
  Status create_consumers() {
    for (const auto suffix : inbound_suffixes) {
      const auto name = get_consumer_name(suffix);
      if (stream_.call_api("CONSUMER.INFO", {}, name)) continue;
      const json::object config{{"filter_subject", fmt::format("{}.*.{}", root_, to_string(suffix))},
                                {"deliver_subject", stream_.make_internal_subject("deliver")},
                                {"deliver_group", gateway_queue_group},
                                {"ack_wait", to_nanoseconds(ack_wait)},
                                {"max_ack_pending", limits::bridge_window_messages}};
      WB_TRY(stream_.create_durable_consumer(name, config));
    }
    return {};
  }

  Status subscribe() override {
    subscription_ =
        WB_TRY(stream_.connection.subscribe(stream_.make_internal_subject("deliver"), gateway_queue_group));
    return {};
  }

  Result<std::vector<InboundBusMessage>> receive(Duration timeout) override {
    if (!subscription_) return fail(Code::internal, "the NATS inlet is not subscribed");
    std::vector<InboundBusMessage> bus_messages;
    while (std::ssize(bus_messages) < limits::bridge_window_messages) {
      auto message = WB_TRY(subscription_->receive_message(bus_messages.empty() ? timeout : Duration()));
      if (!message) break;
      if (const auto metadata = MessageMetadata::parse(*message))
        bus_messages.push_back(make_bus_message(*std::move(message), *metadata));
    }
    if (bus_messages.empty()) WB_TRY(check_consumers());
    return bus_messages;
  }

  Status acknowledge(const std::vector<InboundBusMessage>& committed) override {
    for (const auto& bus_message : committed) {
      if (const auto inbox = bus_message.fields.get(confirm_to_field); is_inbox(inbox)) {
        NatsMessage confirmation{inbox, {{field::status_code, "200"}}};
        confirmation.headers.set_all(bus_message.result_fields);
        WB_TRY(stream_.connection.publish(confirmation));
      }
      WB_TRY(stream_.connection.publish({.subject = bus_message.ack_handle, .data = "+ACK"}));
    }
    return {};
  }

  Status keep_alive(const std::vector<InboundBusMessage>& unacknowledged) override {
    for (const auto& bus_message : unacknowledged)
      WB_TRY(stream_.connection.publish({.subject = bus_message.ack_handle, .data = "+WPI"}));
    return subscription_ ? stream_.connection.check_status() : check_consumers();
  }

 private:
  // Polls, since the server does not report that a stream or consumer was deleted.
  Status check_consumers() {
    WB_TRY(stream_.connection.check_status());
    if (now() < next_check_at_) return {};
    next_check_at_ = now() + consumer_check_interval;
    for (const auto suffix : inbound_suffixes)
      WB_TRY(stream_.call_api("CONSUMER.INFO", {}, get_consumer_name(suffix)));
    return {};
  }

  InboundBusMessage make_bus_message(NatsMessage message, const MessageMetadata& metadata) const {
    const auto address =
        std::string_view(message.subject).substr(std::min(root_.size() + 1, message.subject.size()));
    const bool is_response = address.ends_with(to_string(Suffix::responder_response));
    // The id includes the timestamp, since the sequence of a recreated stream restarts at 1.
    InboundBusMessage bus_message{
        .id = fmt::format("nats-{}-{}", metadata.sequence, metadata.stored_at_ns),
        .is_redelivered = metadata.delivery_count > 1,
        .ack_handle = std::move(message.reply_subject),
        .standard = std::string(address.substr(0, address.find('.'))),
        .suffix = is_response ? Suffix::responder_response : Suffix::initiator_request,
        .fields = std::move(message.headers),
        .body = Stream::of(std::move(message.data))};
    if (bus_message.fields.get(field::content_type).empty())
      bus_message.fields.set_unless_empty(field::content_type, bus_message.fields.get("Content-Type"));
    if (message.has_malformed_headers) {
      bus_message.decode_error = Error{Code::bad_request, "the message's headers cannot be read"};
    } else if (const auto inbox = bus_message.fields.get(confirm_to_field);
               !inbox.empty() && !is_inbox(inbox)) {
      bus_message.decode_error = Error{
          Code::bad_request, "confirmTo must be a subject that starts with _INBOX, not " + quote(inbox)};
    }
    return bus_message;
  }

  const std::string root_;
  JetStream stream_;
  std::optional<Subscription> subscription_;
  Time next_check_at_;
};

}  // namespace

Result<std::unique_ptr<BusConsumer>> open_consumer(const BridgeSettings& settings) {
  auto stream = WB_TRY(JetStream::open(settings, "IN", inbound_suffixes, {{"retention", "workqueue"}}));
  auto consumer = std::make_unique<NatsConsumer>(settings, std::move(stream));
  WB_TRY(consumer->create_consumers());
  return consumer;
}

}  // namespace waybill::nats
