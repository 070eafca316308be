#pragma once

#include <functional>
#include <set>

#include "gateway/model/conversation.hpp"

// Database interfaces for audit integrity and retention. Calls block and are thread-safe.
namespace waybill {

// A record that was modified or deleted outside the gateway.
struct IntegrityViolation {
  // "conversation", "checkpoint" or "admin-event"
  std::string kind;
  std::string id;
  std::string problem;
};

struct Checkpoint {
  // 1-based; 0 if no checkpoint exists.
  std::int64_t number = 0;
  Time created_at;

  // Includes the time, because numbers are reused if the newest checkpoints are deleted.
  std::string to_string() const { return std::to_string(number) + '@' + format_time(created_at); }
};

// The result of verifying one batch of checkpoints or admin events.
struct CheckedRows {
  // Zero after the last batch.
  int row_count = 0;
  std::int64_t last_number = 0;
  std::vector<IntegrityViolation> violations;
};

struct CheckedConversation {
  Id id;
  std::vector<std::string> problems;
  // The blobs stored as files, whose content the database cannot verify. If there are any, `conversation` is
  // set.
  std::set<Id> file_blobs;
  std::optional<Conversation> conversation;
};

// The PEM certificates that were configured for both parties while a conversation was open.
struct HistoricalCertificates {
  std::set<std::string> hosts;
  std::set<std::string> partners;
};

class AuditTrail : public NonCopyable {
 public:
  // Covers all committed records with a checkpoint, and returns the newest checkpoint.
  virtual Result<Checkpoint> write_checkpoint() = 0;
  // Returns nullopt if no checkpoint has `number`.
  virtual Result<std::optional<Checkpoint>> find_checkpoint(std::int64_t number) = 0;
  // Each verifies one bounded batch, in order, within one snapshot.
  virtual Result<CheckedRows> check_checkpoints(std::int64_t after_number) = 0;
  virtual Result<CheckedRows> check_admin_events(std::int64_t after_number) = 0;
  virtual Result<std::vector<CheckedConversation>> check_conversations(Id after_id) = 0;

  // The conversation's blobs that retention has not removed.
  virtual Result<std::set<Id>> list_retained_blobs(Id conversation) = 0;
  virtual Result<HistoricalCertificates> load_historical_certificates(const Conversation& conversation) = 0;
};

// Records and payloads of conversations that ended before these times are deleted.
struct RetentionCutoffs {
  std::optional<Time> records;
  std::optional<Time> payloads;
};

struct RetentionCounts {
  std::int64_t record_count = 0;
  // Conversations whose payloads were deleted while their records remain.
  std::int64_t payload_count = 0;
  std::int64_t orphan_file_count = 0;
};

class Retention : public NonCopyable {
 public:
  // Runs one pass in small transactions, and updates `counts` incrementally. An error from `between_batches`
  // aborts it.
  virtual Status delete_expired(const RetentionCutoffs& cutoffs, RetentionCounts& counts,
                                const std::function<Status()>& between_batches) = 0;
};

}  // namespace waybill
