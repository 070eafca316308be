#include "transports/nats/connector.hpp"

#include "transports/nats/jetstream.hpp"

namespace waybill::nats {

BusConnector make_connector(const BridgeSettings& settings) {
  return {[&settings] { return open_consumer(settings); }, [&settings] { return open_producer(settings); }};
}

Status create_consumer(const Connection& connection, const std::string& root, const std::string& filter,
                       const std::string& name, const std::string& inbox) {
  JetStream stream{connection, make_stream_name("OUT", root)};
  return stream.create_durable_consumer(name, {{"filter_subject", filter}, {"deliver_subject", inbox}});
}

}  // namespace waybill::nats
