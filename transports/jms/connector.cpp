#include "transports/jms/connector.hpp"

#include "transports/jms/broker.hpp"

namespace waybill::jms {
namespace {

// Each listed broker may have its own messages, so the first reachable one is always preferred.
template <typename Client>
Result<std::unique_ptr<Client>> open_first_available(
    const BridgeSettings& settings, BlobStore& store,
    Result<std::unique_ptr<Client>> (*open_stomp)(BrokerConnection),
    Result<std::unique_ptr<Client>> (*open_amqp)(BrokerConnection)) {
  const auto open_url = [&](const std::string& url) -> Result<std::unique_ptr<Client>> {
    auto socket = WB_TRY(Socket::connect(url));
    if (url.starts_with("stomp+ssl:") || url.starts_with("amqps:")) WB_TRY(socket->start_tls(settings));
    return (url.starts_with("stomp") ? open_stomp : open_amqp)({settings, store, std::move(socket)});
  };
  std::vector<std::string> error_messages;
  for (const auto& url : settings.urls) {
    auto client = open_url(url);
    if (client) return client;
    error_messages.push_back(url + ": " + client.error().message);
  }
  return make_transient_error(Code::unavailable, "cannot connect to " + join(error_messages, "; "));
}

}  // namespace

BusConnector make_connector(const BridgeSettings& settings, BlobStore& store) {
  return {[&] { return open_first_available(settings, store, open_stomp_consumer, open_amqp_consumer); },
          [&] { return open_first_available(settings, store, open_stomp_producer, open_amqp_producer); }};
}

}  // namespace waybill::jms
