#pragma once

#include "gateway/engine/bridges/bridge_context.hpp"

// Publishes a batch of messages received from a bus.
namespace waybill::engine {

// Publishes each message or records it as a dead letter, in shared commits. A message whose result fields
// stay empty must be retried. Returns false if a message is deferred because the database or the payload
// store is unavailable.
bool publish_inbound_messages(const BridgeContext& bridge_context, const Publisher& publisher,
                              std::vector<InboundBusMessage>& bus_messages);

}  // namespace waybill::engine
