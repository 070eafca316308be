#pragma once

#include "gateway/interfaces/bridge.hpp"

namespace waybill::jms {

// A JMS broker, over STOMP 1.2 or AMQP 1.0. Large bodies are spooled to `store`. Both arguments must outlive
// the connector.
BusConnector make_connector(const BridgeSettings& settings, BlobStore& store);

}  // namespace waybill::jms
