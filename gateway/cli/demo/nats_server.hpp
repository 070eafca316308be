#pragma once

#include <sys/types.h>

#include "transports/nats/connection.hpp"

namespace waybill::cli {

// Owns the demo's nats-server process, on loopback, and a private process's connection to it. The destructor
// kills the server. Has no internal locking.
class DemoNatsServer : NonCopyable {
 public:
  ~DemoNatsServer() override;

  Status start(const std::filesystem::path& data_directory);
  const std::string& get_url() const { return settings_.urls.front(); }

  // Returns once JetStream has stored the message; retries until the gateway has created its streams.
  Status publish(nats::NatsMessage message);
  // Receives and acknowledges the first message on `subject`, as a durable consumer.
  Result<nats::NatsMessage> consume(const std::string& subject_root, const std::string& subject);

 private:
  Status spawn_server(const std::filesystem::path& data_directory);

  pid_t server_pid_ = 0;
  BridgeSettings settings_;
  std::optional<nats::Connection> connection_;
};

}  // namespace waybill::cli
