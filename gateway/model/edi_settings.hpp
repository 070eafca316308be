#pragma once

#include "gateway/model/trading_config.hpp"

// An agreement's `edi` section.
namespace waybill {

inline constexpr std::string_view x12_standard = "EDI-X12";
inline constexpr std::string_view edifact_standard = "EDI-EDIFACT";

// Zero means that the delimiter is not used.
struct Delimiters {
  char element = 0;
  char component = 0;
  char repetition = 0;
  char release = 0;
  std::string terminator;

  bool operator==(const Delimiters&) const = default;
};

// The location of a business key in a transaction set.
struct KeyRule {
  std::string name;
  // Empty for sets of any type.
  std::string type;
  std::string segment;
  // Both are 1-based.
  int element = 1;
  int component = 1;
  // If set, the segment's first value must be this.
  std::string qualifier;
};

enum class EdiDelivery { sets, json, interchange };
constexpr auto get_enum_names(EdiDelivery) { return std::array{"sets", "json", "interchange"}; }

enum class AckMode { automatic, with_997, with_999, none };
constexpr auto get_enum_names(AckMode) { return std::array{"auto", "997", "999", "none"}; }

// How duplicate interchanges are detected.
enum class DuplicateCheckMode { control_number, content };
constexpr auto get_enum_names(DuplicateCheckMode) { return std::array{"control-number", "content"}; }

struct EdiBatching {
  int max_count = 1000;
  // Batches are sent at `offset` plus multiples of `interval`, in UTC.
  Duration interval = std::chrono::minutes(15);
  Duration offset{};
};

struct EdiSettings {
  EdiDelivery delivery_mode = EdiDelivery::sets;
  AckMode ack_mode = AckMode::automatic;
  DuplicateCheckMode duplicate_check = DuplicateCheckMode::control_number;

  // Zero if the partner sends no acknowledgments.
  Duration ack_timeout = std::chrono::hours(24);

  // For the envelopes that the gateway writes. Empty values are derived from the sets and the standard.
  std::string version;
  std::string group_version;
  std::string group_sender;
  std::string group_receiver;
  std::string character_set = "UNOC";
  Delimiters delimiters;
  std::map<std::string, std::string, std::less<>> functional_ids;
  bool is_test = false;
  bool request_ta1 = false;
  std::int64_t first_control_number = 1;
  std::optional<EdiBatching> batch;

  // In addition to the standard's built-in rules.
  std::vector<KeyRule> key_rules;
};

}  // namespace waybill
