#pragma once

#include "gateway/interfaces/conversation_store.hpp"

// The database interface for admin reports. No query's cost grows with the number of completed conversations.
namespace waybill {

// The maximum number of conversations that a prefix search considers.
inline constexpr int max_prefix_matches = 2000;
// Counts are capped at this value.
inline constexpr int max_reported_count = 1000;

struct TrafficCount {
  Time interval_start;
  Role role = Role::initiator;
  Direction direction = Direction::outbound;
  std::int64_t started_count = 0;
};

struct FailureCount {
  Time interval_start;
  std::int64_t failed_count = 0;
};

class ReportStore : public NonCopyable {
 public:
  // Capped at `filter.limit`.
  virtual Result<int> count_conversations(const ConversationFilter& filter) = 0;
  // Whether more than `max_prefix_matches` search terms start with `prefix`.
  virtual Result<bool> is_prefix_too_broad(const std::string& prefix) = 0;
  // `since` and `interval` are multiples of five minutes.
  virtual Result<std::vector<TrafficCount>> count_traffic(Time since, Duration interval) = 0;
  // The conversations that are in the state failed, by the time at which they failed.
  virtual Result<std::vector<FailureCount>> count_failures(Time since, Duration interval) = 0;
  // The latest event of `conversations` that records a verified signature.
  virtual Result<std::optional<std::pair<Id, Event>>> find_last_signature_event(
      const std::vector<Id>& conversations) = 0;
};

}  // namespace waybill
