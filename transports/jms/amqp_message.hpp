#pragma once

#include <proton/message.h>

#include "transports/jms/broker.hpp"

namespace waybill::limits {

// Proton decodes an entire message in memory.
inline constexpr std::size_t max_amqp_message_bytes = 64 * mib;

}  // namespace waybill::limits

// Messages as the AMQP JMS mapping writes them.
namespace waybill::jms {

using AmqpMessage = std::unique_ptr<pn_message_t, decltype(&pn_message_free)>;

inline AmqpMessage make_amqp_message() { return {pn_message(), pn_message_free}; }
inline std::string_view to_string_view(pn_bytes_t bytes) { return {bytes.start, bytes.size}; }
inline pn_bytes_t to_pn_bytes(std::string_view text) { return pn_bytes(text.size(), text.data()); }

// The simple values of a map, as text.
Fields read_map_fields(pn_data_t* map);

// A message that cannot be decoded is returned with its error set, and with the encoded bytes as its body.
Result<InboundBusMessage> decode_inbound_message(const Blob& encoded, BlobStore& store,
                                                 bool is_from_rabbitmq);
Result<AmqpMessage> encode_outbound_message(const OutboundBusMessage& bus_message,
                                            const BridgeSettings& settings);

}  // namespace waybill::jms
