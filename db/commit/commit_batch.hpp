#pragma once

#include <set>

#include "db/audit/audit_writer.hpp"
#include "db/conversations/edi_writes.hpp"
#include "db/messaging/delivery_writes.hpp"
#include "db/outbox/job_writes.hpp"
#include "gateway/interfaces/conversation_store.hpp"
#include "gateway/interfaces/monitoring.hpp"

namespace waybill::db {

struct ConversationWrite {
  ConversationUpdate update;
  std::promise<Result<CommitResult>> promise;
  // Valid once the transaction commits.
  Result<CommitResult> result = fail(Code::internal, "");
  bool is_written = false;
};

struct DeliveryWrite {
  std::function<std::vector<DeliveryUpdate>(Session&)> execute_statement;
  DeliveryTransitionFunction transition;
  std::promise<DeliveryUpdates> promise;
  DeliveryUpdates result;
};

using WriteRequest = std::variant<ConversationWrite, DeliveryWrite>;

// One transaction for many write requests: reads and locks the conversations, runs the transition functions
// in order, and writes all effects with one statement per table. Lives for one transaction, on one thread;
// the constructor's arguments must outlive it.
class CommitBatch {
 public:
  CommitBatch(Session& session, RoutingCache& routing_cache, const MessagingSettings& messaging_settings,
              AuditMacCalculator& mac_calculator)
      : session_(session),
        routing_cache_(routing_cache),
        messaging_settings_(messaging_settings),
        audit_writer_(mac_calculator),
        delivery_writes_(session, routing_cache, messaging_settings) {}

  CommitNotification run(std::span<WriteRequest> requests);
  // Summarizes what run() wrote.
  CommitReport build_report() &&;

 private:
  struct Entry {
    Conversation conversation;
    bool is_new = false;
    bool is_modified = false;
    bool has_just_ended = false;
  };
  using ContentKey = std::pair<std::string, std::string>;

  void lock_conversations(const std::vector<Id>& ids);
  void load_duplicates(const std::vector<const ConversationUpdate*>& opening_updates);
  void register_keys(const Conversation& conversation);
  Result<CommitResult> open_conversation(const Conversation& conversation, ConversationWrite& write_request);
  Result<CommitResult> apply_request(Entry& entry, ConversationWrite& write_request);
  void apply_request(const DeliveryWrite& write_request);
  bool record_effects(Entry& entry, Conversation updated, Effects effects);
  CommitNotification write_changes();

  Session& session_;
  RoutingCache& routing_cache_;
  const MessagingSettings& messaging_settings_;
  std::map<Id, Entry> entries_;
  // Indexed by both key and replay key. They cannot collide: a replay key is hexadecimal, and a key has
  // spaces.
  std::map<std::string, Id> ids_by_key_;
  // Pairs of partner name and SHA-256 digest.
  std::set<ContentKey> recent_content_keys_;
  AuditWriter audit_writer_;
  DeliveryWrites delivery_writes_;
  JobWrites job_writes_;
  EdiWrites edi_writes_;
};

}  // namespace waybill::db
