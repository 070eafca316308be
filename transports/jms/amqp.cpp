#include <proton/delivery.h>
#include <proton/link.h>

#include <algorithm>

#include "transports/jms/amqp_session.hpp"

namespace waybill::jms {
namespace {

class AmqpConsumer final : public BusConsumer {
 public:
  explicit AmqpConsumer(std::unique_ptr<AmqpSession> session) : session_(std::move(session)) {}

  Status attach_links() {
    for (const auto& queue : list_inbound_queues(session_->get_broker().settings)) {
      auto* link = WB_TRY(session_->attach_receiver(queue));
      receivers_.push_back({queue, link});
    }
    return {};
  }

  Status subscribe() override {
    for (const auto& receiver : receivers_) pn_link_flow(receiver.link, limits::bridge_window_messages);
    return {};
  }

  Result<std::vector<InboundBusMessage>> receive(Duration timeout) override {
    std::vector<InboundBusMessage> bus_messages;
    batch_bytes_ = 0;
    const auto deadline = now() + timeout + std::chrono::seconds(1);
    for (bool has_more_input = true;
         has_more_input && batch_bytes_ < limits::max_bridge_batch_bytes && now() < deadline;) {
      has_more_input = WB_TRY(session_->exchange_frames(std::exchange(timeout, Duration())));
      for (auto& receiver : receivers_) WB_TRY(drain_receiver(receiver, bus_messages));
    }
    return bus_messages;
  }

  Status acknowledge(const std::vector<InboundBusMessage>& committed) override {
    for (const auto& bus_message : committed) {
      auto* delivery = unsettled_.extract(bus_message.ack_handle).mapped();
      pn_link_flow(pn_delivery_link(delivery), 1);
      pn_delivery_update(delivery, PN_ACCEPTED);
      pn_delivery_settle(delivery);
    }
    return session_->flush();
  }

  Status keep_alive(const std::vector<InboundBusMessage>& /*held*/) override {
    WB_TRY(session_->exchange_frames(Duration()));
    return {};
  }

 private:
  struct Receiver {
    JmsDestination queue;
    pn_link_t* link;
    // Stores the message that is being received.
    std::unique_ptr<BlobWriter> message_writer;
  };

  Status drain_receiver(Receiver& receiver, std::vector<InboundBusMessage>& bus_messages) {
    auto& store = session_->get_broker().store;
    while (auto* delivery = pn_link_current(receiver.link)) {
      if (pn_delivery_aborted(delivery)) {
        receiver.message_writer.reset();
        pn_delivery_settle(delivery);
        pn_link_flow(receiver.link, 1);
        continue;
      }
      std::string chunk(pn_delivery_pending(delivery), '\0');
      pn_link_recv(receiver.link, chunk.data(), chunk.size());
      batch_bytes_ += chunk.size();
      if (!receiver.message_writer) receiver.message_writer = store.create();
      WB_TRY(receiver.message_writer->write(chunk));
      if (pn_delivery_partial(delivery)) break;
      pn_link_advance(receiver.link);
      const auto encoded = WB_TRY(std::exchange(receiver.message_writer, nullptr)->finish());
      auto bus_message = WB_TRY(decode_inbound_message(encoded, store, session_->is_rabbitmq()));
      bus_message.standard = receiver.queue.standard;
      bus_message.suffix = receiver.queue.suffix;
      bus_message.ack_handle = std::to_string(++last_handle_);
      unsettled_[bus_message.ack_handle] = delivery;
      bus_messages.push_back(std::move(bus_message));
    }
    return {};
  }

  std::unique_ptr<AmqpSession> session_;
  std::vector<Receiver> receivers_;
  std::map<std::string, pn_delivery_t*> unsettled_;
  std::uint64_t last_handle_ = 0;
  std::uint64_t batch_bytes_ = 0;
};

class AmqpProducer final : public BusProducer {
 public:
  explicit AmqpProducer(std::unique_ptr<AmqpSession> session) : session_(std::move(session)) {}

  // Attaches eagerly, so that the queues exist for consumers that start before the first message.
  Status attach_links() {
    for (const auto suffix : outbound_suffixes)
      WB_TRY(get_or_attach_sender(resolve_destination(get_settings(), "", suffix)));
    for (const auto& destination : get_settings().destinations) {
      if (std::ranges::count(outbound_suffixes, destination.suffix) > 0)
        WB_TRY(get_or_attach_sender(destination));
    }
    return {};
  }

  std::uint64_t get_max_message_bytes() const override { return max_bytes_; }

  Status send(std::vector<OutboundBusMessage>& bus_messages, const LeaseCheck& check_lease) override {
    return session_->get_broker().socket->guard_writes(check_lease,
                                                       [&] { return transfer_all(bus_messages); });
  }

 private:
  Status transfer_all(std::vector<OutboundBusMessage>& bus_messages) {
    WB_TRY(session_->exchange_frames(Duration()));
    std::vector<std::pair<pn_delivery_t*, JmsDestination>> sent;
    for (const auto& bus_message : bus_messages) {
      auto destination = resolve_destination(get_settings(), bus_message.standard, bus_message.suffix);
      const auto message = WB_TRY(encode_outbound_message(bus_message, get_settings()));
      auto* sender = WB_TRY(get_or_attach_sender(destination));
      auto* delivery = WB_TRY(session_->send_message(sender, message.get()));
      sent.emplace_back(delivery, std::move(destination));
    }
    WB_TRY(session_->flush());
    const auto deadline = now() + limits::broker_timeout;
    for (std::size_t i = 0; i < sent.size(); ++i) {
      auto* delivery = sent[i].first;
      WB_TRY(session_->exchange_until([&] { return pn_delivery_settled(delivery); }, deadline));
      const auto outcome = pn_delivery_remote_state(delivery);
      // RabbitMQ releases what a topic has no subscriber for.
      bus_messages[i].is_published =
          outcome == PN_ACCEPTED || (outcome == PN_RELEASED && sent[i].second.is_topic);
      if (!bus_messages[i].is_published)
        bus_messages[i].failure = make_broker_error("the broker did not accept a message for " +
                                                    sent[i].second.name + "; is it full?")
                                      .error();
      pn_delivery_settle(delivery);
    }
    return {};
  }

  const BridgeSettings& get_settings() const { return session_->get_broker().settings; }

  Result<pn_link_t*> get_or_attach_sender(const JmsDestination& destination) {
    auto& link = senders_[{destination.name, destination.is_topic}];
    if (link != nullptr) return link;
    link = WB_TRY(session_->attach_sender(destination));
    if (const auto remote_max_bytes = pn_link_remote_max_message_size(link); remote_max_bytes > 0)
      max_bytes_ = std::min(max_bytes_, remote_max_bytes);
    return link;
  }

  std::unique_ptr<AmqpSession> session_;
  std::map<std::pair<std::string, bool>, pn_link_t*> senders_;
  std::uint64_t max_bytes_ = get_settings().max_message_bytes;
};

template <typename Client>
Result<std::unique_ptr<Client>> open_and_attach(BrokerConnection broker) {
  auto session = WB_TRY(AmqpSession::open(std::move(broker)));
  auto client = std::make_unique<Client>(std::move(session));
  WB_TRY(client->attach_links());
  return client;
}

}  // namespace

Result<std::unique_ptr<BusConsumer>> open_amqp_consumer(BrokerConnection broker) {
  return open_and_attach<AmqpConsumer>(std::move(broker));
}

Result<std::unique_ptr<BusProducer>> open_amqp_producer(BrokerConnection broker) {
  return open_and_attach<AmqpProducer>(std::move(broker));
}

}  // namespace waybill::jms
