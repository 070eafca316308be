#include "db/commit/commit_batch.hpp"

#include "db/conversations/conversation_rows.hpp"

namespace waybill::db {
namespace {

// Taps, reliable listeners and lease renewals produce no audit events.
bool is_audited(const DeliveryUpdate& delivery_update) {
  const bool is_certified =
      delivery_update.kind == ListenerKind::certified || delivery_update.kind == ListenerKind::unclaimed;
  return is_certified && delivery_update.outcome != DeliveryUpdate::Outcome::rescheduled;
}

}  // namespace

CommitNotification CommitBatch::run(std::span<WriteRequest> requests) {
  routing_cache_.refresh(session_);
  std::vector<Id> existing_ids;
  std::vector<const ConversationUpdate*> opening_updates;
  for (auto& request : requests) {
    if (auto* delivery_write = std::get_if<DeliveryWrite>(&request)) {
      delivery_write->result = delivery_write->execute_statement(session_);
      for (const auto& delivery_update : *delivery_write->result) {
        delivery_writes_.update_counters(delivery_update);
        if (is_audited(delivery_update)) existing_ids.push_back(delivery_update.conversation);
      }
    } else if (const auto& update = std::get<ConversationWrite>(request).update;
               std::holds_alternative<Id>(update.target)) {
      existing_ids.push_back(std::get<Id>(update.target));
    } else if (!std::get<Conversation>(update.target).key.empty()) {
      opening_updates.push_back(&update);
    }
  }
  lock_conversations(existing_ids);
  load_duplicates(opening_updates);

  // Delivery writes are applied first, because their statements have already run.
  for (const auto& request : requests) {
    if (const auto* delivery_write = std::get_if<DeliveryWrite>(&request)) apply_request(*delivery_write);
  }
  for (auto& request : requests) {
    auto* conversation_write = std::get_if<ConversationWrite>(&request);
    if (conversation_write == nullptr) continue;
    conversation_write->is_written = false;
    if (const auto* conversation = std::get_if<Conversation>(&conversation_write->update.target)) {
      conversation_write->result = open_conversation(*conversation, *conversation_write);
    } else if (const auto id = std::get<Id>(conversation_write->update.target); entries_.contains(id)) {
      conversation_write->result = apply_request(entries_.at(id), *conversation_write);
    } else {
      conversation_write->result = fail(Code::not_found, "there is no conversation " + id.text());
    }
  }
  return write_changes();
}

void CommitBatch::lock_conversations(const std::vector<Id>& ids) {
  if (ids.empty()) return;
  static const auto sql = "SELECT c.proof," + conversation_columns +
                          "FROM conversations c WHERE id = ANY($1::uuid[]) ORDER BY id FOR NO KEY UPDATE";
  for (auto row : session_.execute(sql, ArrayParameter(ids))) {
    auto conversation = audit_writer_.load_conversation(row);
    const auto id = conversation.id;
    entries_.emplace(id, Entry{std::move(conversation)});
  }
}

// Another node may insert the same key after this query. The unique index then fails the transaction, and the
// retry finds that conversation.
void CommitBatch::load_duplicates(const std::vector<const ConversationUpdate*>& opening_updates) {
  if (opening_updates.empty()) return;
  // One SELECT for each index: without bitmap scans, an OR would read the whole table.
  static const auto sql = "SELECT '', '', c.proof," + conversation_columns +
                          R"(FROM conversations c WHERE key = ANY($1::text[])
      UNION ALL
      SELECT '', '', c.proof,)" +
                          conversation_columns + R"(
      FROM conversations c WHERE replay_key = ANY($5::text[]) AND (key = ANY($1)) IS NOT TRUE
      UNION ALL
      SELECT n.partner, n.sha256, c.proof,)" +
                          conversation_columns + R"(
      FROM (SELECT unnest($2::text[]), unnest($3::text[]), unnest($4::timestamptz[])) n (sha256, partner, since),
           LATERAL (SELECT * FROM conversations WHERE received_sha256 = n.sha256 AND partner = n.partner
                    AND created_at > n.since ORDER BY created_at DESC LIMIT 1) c
      WHERE n.sha256 IS NOT NULL)";
  const auto get_conversation = [](const ConversationUpdate* update) -> const Conversation& {
    return std::get<Conversation>(update->target);
  };
  const auto conversations = opening_updates | std::views::transform(get_conversation);
  const auto get_window_start = [&](const ConversationUpdate* update) -> Time {
    return get_conversation(update).created_at - update->duplicate_window;
  };
  for (auto row : session_.execute(sql, ArrayParameter(conversations, &Conversation::key),
                                   ArrayParameter(conversations, get_received_sha256),
                                   ArrayParameter(conversations, &Conversation::partner),
                                   ArrayParameter(opening_updates, get_window_start),
                                   ArrayParameter(conversations, &Conversation::replay_key))) {
    ContentKey content_key{row.read_string(), row.read_string()};
    if (!content_key.second.empty()) {
      recent_content_keys_.insert(std::move(content_key));
      continue;
    }
    auto conversation = audit_writer_.load_conversation(row);
    const auto id = conversation.id;
    register_keys(conversation);
    entries_.emplace(id, Entry{std::move(conversation)});
  }
}

void CommitBatch::register_keys(const Conversation& conversation) {
  for (const auto* key : {&conversation.key, &conversation.replay_key}) {
    if (!key->empty()) ids_by_key_[*key] = conversation.id;
  }
}

Result<CommitResult> CommitBatch::open_conversation(const Conversation& conversation,
                                                    ConversationWrite& write_request) {
  for (const auto* key : {&conversation.key, &conversation.replay_key}) {
    if (const auto existing = ids_by_key_.find(*key); existing != ids_by_key_.end())
      return CommitResult{entries_.at(existing->second).conversation, true};
  }
  Entry entry{conversation, true};
  const auto sha256 = get_received_sha256(conversation);
  const ContentKey content_key{conversation.partner, sha256.value_or("")};
  if (write_request.update.duplicate_window > Duration::zero())
    entry.conversation.is_duplicate = recent_content_keys_.contains(content_key);
  auto result = apply_request(entry, write_request);
  if (!write_request.is_written) return result;
  register_keys(conversation);
  if (sha256) recent_content_keys_.insert(content_key);
  entries_.emplace(conversation.id, std::move(entry));
  return result;
}

Result<CommitResult> CommitBatch::apply_request(Entry& entry, ConversationWrite& write_request) {
  auto updated = entry.conversation;
  auto effects = write_request.update.transition_function(updated, routing_cache_);
  auto rejection = std::move(effects.rejection);
  write_request.is_written = record_effects(entry, std::move(updated), std::move(effects));
  if (write_request.is_written) audit_writer_.store_blobs(entry.conversation.id, write_request.update.blobs);
  if (rejection) return std::unexpected(std::move(*rejection));
  return CommitResult{entry.conversation};
}

void CommitBatch::apply_request(const DeliveryWrite& write_request) {
  std::map<Id, std::vector<DeliveryUpdate>> updates_by_conversation;
  for (const auto& delivery_update : *write_request.result) {
    if (is_audited(delivery_update))
      updates_by_conversation[delivery_update.conversation].push_back(delivery_update);
  }
  for (const auto& [id, delivery_update] : updates_by_conversation) {
    auto& entry = entries_.at(id);
    auto updated = entry.conversation;
    auto effects = write_request.transition(updated, routing_cache_, delivery_update);
    record_effects(entry, std::move(updated), std::move(effects));
  }
}

bool CommitBatch::record_effects(Entry& entry, Conversation updated, Effects effects) {
  const auto id = updated.id;
  for (auto& job_operation : effects.jobs) job_writes_.add_operation(id, std::move(job_operation));
  if (effects.events.empty()) return false;
  audit_writer_.record_effects(entry.conversation, updated, effects);
  if (effects.withdraw_deliveries) delivery_writes_.withdraw(id);
  for (auto& message : effects.messages) delivery_writes_.publish(id, std::move(message));
  edi_writes_.add_effects(session_, updated, effects);
  for (auto& [child, child_effects] : effects.child_conversations) {
    auto& child_entry = entries_.emplace(child.id, Entry{{.id = child.id}, true}).first->second;
    record_effects(child_entry, std::move(child), std::move(child_effects));
  }
  if (updated.has_ended() && (entry.is_new || !entry.conversation.has_ended())) entry.has_just_ended = true;
  entry.conversation = std::move(updated);
  entry.is_modified = true;
  return true;
}

CommitNotification CommitBatch::write_changes() {
  CommitNotification notification;
  std::vector<const Conversation*> new_conversations;
  std::vector<const Conversation*> modified_conversations;
  for (const auto& [id, entry] : entries_) {
    if (!entry.is_modified) continue;
    (entry.is_new ? new_conversations : modified_conversations).push_back(&entry.conversation);
    if (!entry.is_new) notification.conversations.push_back(id);
  }
  insert_conversations(session_, new_conversations, audit_writer_);
  update_conversations(session_, modified_conversations, audit_writer_);
  audit_writer_.write(session_);
  edi_writes_.write(session_);
  notification.listeners = delivery_writes_.write();
  notification.queue_names = job_writes_.write(session_, messaging_settings_);
  return notification;
}

CommitReport CommitBatch::build_report() && {
  CommitReport commit_report{.events_by_kind = audit_writer_.count_events_by_kind()};
  for (auto& entry : std::views::values(entries_)) {
    if (entry.is_modified && (entry.is_new || entry.has_just_ended))
      commit_report.conversation_changes.push_back(
          {std::move(entry.conversation), entry.is_new, entry.has_just_ended});
  }
  return commit_report;
}

}  // namespace waybill::db
