#include <fmt/core.h>

#include "transports/nats/ack_tracker.hpp"

namespace waybill::nats {
namespace {

// Long enough for a node that dies between publishing and recording it, and short enough not to delay a
// required republish much.
constexpr std::chrono::seconds duplicate_window{30};

class NatsProducer final : public BusProducer {
 public:
  NatsProducer(std::string root, JetStream stream, std::uint64_t max_bytes)
      : root_(std::move(root)), stream_(std::move(stream)), max_bytes_(max_bytes) {}

  std::uint64_t get_max_message_bytes() const override { return max_bytes_; }
  Status clear_confirmed() override { return ack_tracker_.delete_acknowledged(); }
  BrokerAckTracker* get_ack_tracker() override { return &ack_tracker_; }

  Status send(std::vector<OutboundBusMessage>& bus_messages, const LeaseCheck& check_lease) override {
    if (bus_messages.empty()) return stream_.connection.check_status();
    const auto inbox = make_inbox_subject() + '.';
    auto responses = WB_TRY(stream_.connection.subscribe(inbox + '*'));
    for (std::size_t i = 0; i < bus_messages.size(); ++i)
      WB_TRY(publish(bus_messages[i], inbox + std::to_string(i), check_lease));
    Status batch_status;
    const auto deadline = now() + limits::broker_timeout;
    for (std::size_t i = 0; i < bus_messages.size(); ++i) {
      const auto message = WB_TRY(responses.wait_for_message(deadline));
      const std::size_t index = parse_integer(message.subject.substr(inbox.size())).value_or(-1);
      const auto publish_ack = parse_api_response(message);
      if (!publish_ack) batch_status = std::unexpected(publish_ack.error());
      if (publish_ack && index < bus_messages.size()) bus_messages[index].is_published = true;
    }
    return batch_status;
  }

 private:
  Status publish(const OutboundBusMessage& bus_message, std::string reply, const LeaseCheck& check_lease) {
    auto data = WB_TRY(read_all(*bus_message.body.open(), max_bytes_));
    NatsMessage message{fmt::format("{}.{}.{}", root_, bus_message.standard, to_string(bus_message.suffix)),
                        bus_message.fields, std::move(data), std::move(reply)};
    message.headers.add("Nats-Msg-Id", bus_message.delivery_ref.message.text());
    message.headers.add(sequence_header, std::to_string(bus_message.delivery_ref.sequence));
    return stream_.connection.publish(message, check_lease);
  }

  const std::string root_;
  JetStream stream_;
  const std::uint64_t max_bytes_;
  JetStreamAckTracker ack_tracker_{stream_};
};

}  // namespace

Result<std::unique_ptr<BusProducer>> open_producer(const BridgeSettings& settings) {
  auto stream = WB_TRY(
      JetStream::open(settings, "OUT", outbound_suffixes,
                      {{"retention", "limits"}, {"duplicate_window", to_nanoseconds(duplicate_window)}}));
  const auto info = WB_TRY(stream.call_api("STREAM.INFO"));
  if (get_string_at(info, "/config/retention") != "limits") {
    return fail(Code::configuration,
                "the stream " + stream.name +
                    " must have the retention `limits`; the bridge removes what was consumed");
  }
  auto max_bytes = std::min<std::uint64_t>(stream.connection.get_max_payload(), settings.max_message_bytes);
  if (const auto stream_max_bytes = get_int64_at(info, "/config/max_msg_size"); stream_max_bytes > 0)
    max_bytes = std::min<std::uint64_t>(max_bytes, stream_max_bytes);
  return std::make_unique<NatsProducer>(settings.subject_prefix, std::move(stream), max_bytes);
}

}  // namespace waybill::nats
