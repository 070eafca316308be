#pragma once

#include "transports/nats/connection.hpp"

namespace waybill::nats {

// A bridge to NATS JetStream. `settings` must outlive it.
BusConnector make_connector(const BridgeSettings& settings);

// For a private process: a durable consumer of what the installation `root` publishes, pushed to `inbox`.
Status create_consumer(const Connection& connection, const std::string& root, const std::string& filter,
                       const std::string& name, const std::string& inbox);

}  // namespace waybill::nats
