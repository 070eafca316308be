#pragma once

#include <filesystem>

#include "gateway/model/subject.hpp"
#include "gateway/model/trading_config.hpp"

// One entry of `bridges` in waybill.yaml, after validation.
namespace waybill {

enum class BridgeKind { nats, jms, directory };
constexpr auto get_enum_names(BridgeKind) { return std::array{"nats", "jms", "directory"}; }

// The suffixes that a bridge carries to the gateway, and from it.
inline constexpr std::array inbound_suffixes{Suffix::initiator_request, Suffix::responder_response};
inline constexpr std::array outbound_suffixes{Suffix::initiator_response, Suffix::initiator_ack,
                                              Suffix::responder_request, Suffix::responder_ack,
                                              Suffix::error};

struct JmsDestination {
  // Empty matches all standards.
  std::string standard;
  Suffix suffix = Suffix::error;
  std::string name;
  bool is_topic = false;
};

// Unparsed configuration values. Empty ones select their defaults.
struct BridgeFormat {
  std::string name = "raw";
  std::string payload_field;
  std::string other_fields;
  std::string packed_field;
  std::string field_map;
};

struct BridgeSettings {
  BridgeKind kind = BridgeKind::nats;
  std::string name;
  // prefix.installation
  std::string subject_prefix;
  BridgeFormat format;
  // The directories in which an inputFile is allowed.
  std::vector<std::filesystem::path> input_directories;

  // The broker's URLs, in failover order. They contain no credentials.
  std::vector<std::string> urls;
  std::string trusted_certificates;
  std::optional<Credentials> credentials;
  std::optional<KeyPair> client_certificate;
  // A larger message is sent by reference. The NATS server's limit also applies.
  std::int64_t max_message_bytes = 4'000'000;

  // NATS
  std::string token;
  std::filesystem::path credentials_file;
  // 0 selects 3 for a NATS cluster, and 1 otherwise.
  int replica_count = 0;

  // JMS
  std::vector<JmsDestination> destinations;
  bool use_text_messages = false;
  // Zero means no expiry.
  Duration time_to_live{};
  std::string virtual_host;

  // A directory
  std::filesystem::path path;
  Duration min_stable_duration = std::chrono::seconds(2);
};

}  // namespace waybill
