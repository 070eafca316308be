#pragma once

#include "db/audit/audit.hpp"
#include "db/audit/audit_mac.hpp"
#include "db/sql/pool.hpp"

// Declarations that are internal to db/audit.
namespace waybill::db {

std::unique_ptr<AuditTrail> make_audit_trail(Pool& pool, const std::string& key);
std::unique_ptr<Retention> make_retention(Pool& pool, const std::string& key, PayloadStore& payload_store);
std::unique_ptr<MonitoringStore> make_monitoring(Pool& pool, GroupCommitter& committer);

// Each must run within a REPEATABLE READ transaction.
CheckedRows verify_checkpoint_page(Session& session, AuditMacCalculator& mac_calculator, std::int64_t after);
CheckedRows verify_admin_event_page(Session& session, AuditMacCalculator& mac_calculator, std::int64_t after);
void find_missing_admin_events(Session& session, std::int64_t checkpoint_number,
                               const std::vector<ChainHead>& heads,
                               std::vector<IntegrityViolation>& violations);
std::vector<CheckedConversation> verify_conversation_page(Session& session,
                                                          AuditMacCalculator& mac_calculator, Id after);

// Computes the checkpoint's MAC, and inserts or replaces its row.
void upsert_checkpoint(Session& session, AuditMacCalculator& mac_calculator, const CheckpointRow& checkpoint);

struct RetentionResult {
  // The checkpoint that was processed.
  std::int64_t checkpoint_number = 0;
  std::int64_t conversation_count = 0;
  // To be deleted from the payload store after the commit.
  std::vector<Id> unreferenced_files;
};

// What one retention step may delete.
struct RetentionScope {
  enum class Target { records, payloads };

  Target target;
  Time cutoff;
  // Sorted ids of the conversations that have an undelivered message.
  const std::vector<Id>& undelivered_conversations;
};

// Call within a transaction. Processes the first checkpoint after `after`. Returns nullopt if there is none
// older than the cutoff, or if a backup is running.
std::optional<RetentionResult> prune_next_checkpoint(Session& session, AuditMacCalculator& mac_calculator,
                                                     const RetentionScope& scope, std::int64_t after);

}  // namespace waybill::db
