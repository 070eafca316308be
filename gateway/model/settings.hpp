#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gateway/base/time.hpp"

// The settings of one node: waybill.yaml after validation. Paths are absolute.
namespace waybill {

struct TlsFiles {
  std::filesystem::path certificate;
  std::filesystem::path key;
};

struct ListenSettings {
  // An IP address or a host name.
  std::string address;
  // 0 selects any free port.
  std::uint16_t port = 0;
  std::optional<TlsFiles> tls;
};

struct MessagingSettings {
  // The default for messages without a timeLimit. If unset, they never expire.
  std::optional<Duration> time_limit;
  // A backlog that reaches `high_watermark` rejects publishers until it falls to `low_watermark`.
  std::int64_t high_watermark = 2'000'000;
  std::int64_t low_watermark = 1'500'000;
  // Deliveries of one message to one listener before it is parked.
  int max_attempts = 20;
  Duration initial_redelivery_delay = std::chrono::seconds(1);
  Duration max_redelivery_delay = std::chrono::minutes(5);
  Duration reliable_buffer_duration = std::chrono::seconds(60);
};

// Defined in separate headers.
struct AlertSettings;
struct BridgeSettings;
struct PayloadSettings;

struct NodeSettings {
  std::string installation;
  std::string prefix = "AX.BC";
  std::filesystem::path data_dir;
  // Empty for the embedded database.
  std::string database_url;
  // The key that encrypts secrets in the database; by default master.key in data_dir.
  std::filesystem::path key_file;
  std::shared_ptr<const PayloadSettings> payloads;
  // How long a node waits at shutdown for requests and transfers to finish.
  Duration drain_timeout = std::chrono::seconds(20);
  ListenSettings public_port;
  // Without a trailing slash.
  std::string public_url;
  ListenSettings private_port;
  std::string admin_token;
  MessagingSettings messaging;
  std::vector<std::shared_ptr<const BridgeSettings>> bridges;
  std::shared_ptr<const AlertSettings> alerts;
  // How long ended conversations and their payloads are retained. If unset, indefinitely.
  std::optional<Duration> record_retention;
  std::optional<Duration> payload_retention;
  bool json_log = false;
};

}  // namespace waybill
