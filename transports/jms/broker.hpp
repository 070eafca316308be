#pragma once

#include "transports/broker/socket.hpp"

// The JMS semantics that the STOMP and AMQP transports share.
namespace waybill::jms {

using broker::make_broker_error;
using broker::Socket;

struct BrokerConnection {
  const BridgeSettings& settings;
  BlobStore& store;
  std::unique_ptr<Socket> socket;
};

JmsDestination resolve_destination(const BridgeSettings& settings, const std::string& standard,
                                   Suffix suffix);
// The queues that the gateway consumes.
std::vector<JmsDestination> list_inbound_queues(const BridgeSettings& settings);

// The JMSCorrelationID of an outgoing message.
std::string get_correlation_id(const OutboundBusMessage& bus_message);
bool is_text_message(const BridgeSettings& settings, std::string_view body);
// The expiry time of an outgoing message in milliseconds since 1970, or zero if it never expires.
std::int64_t compute_expiry_ms(const BridgeSettings& settings);
std::optional<Time> to_expiry_time(std::int64_t milliseconds);

Result<std::unique_ptr<BusConsumer>> open_stomp_consumer(BrokerConnection broker);
Result<std::unique_ptr<BusProducer>> open_stomp_producer(BrokerConnection broker);
Result<std::unique_ptr<BusConsumer>> open_amqp_consumer(BrokerConnection broker);
Result<std::unique_ptr<BusProducer>> open_amqp_producer(BrokerConnection broker);

}  // namespace waybill::jms
