#include <algorithm>

#include "db/audit/internal.hpp"
#include "db/conversations/conversation_rows.hpp"

// Retention iterates over the checkpoints. The one that contains a conversation's last chain head gives the
// time of its last change, and is the only one from which it must be removed.
namespace waybill::db {
namespace {

struct RetentionCandidate {
  Conversation conversation;
  RowIntegrity integrity;
  std::string serialized_row;
  bool has_job = false;
};

// Skips a row whose MAC does not match. Otherwise tampering with a row could get it deleted without a trace.
std::map<Id, RetentionCandidate> lock_candidates(Session& session, AuditMacCalculator& mac_calculator,
                                                 const std::vector<ChainHead>& heads) {
  static const auto sql = "SELECT (SELECT true FROM jobs WHERE conversation = c.id LIMIT 1), c.proof," +
                          conversation_columns +
                          "FROM conversations c WHERE id = ANY($1::uuid[]) ORDER BY id FOR UPDATE OF c";
  std::map<Id, RetentionCandidate> candidates;
  for (auto row : session.execute(sql, ArrayParameter(heads, &ChainHead::conversation))) {
    RetentionCandidate candidate{.has_job = row.read_bool()};
    candidate.integrity = RowIntegrity::read(row);
    candidate.serialized_row = serialize_row_for_mac(row);
    if (mac_calculator.compute_row_mac(candidate.serialized_row, candidate.integrity) !=
        candidate.integrity.mac)
      continue;
    candidate.conversation = read_conversation(row);
    candidates.emplace(candidate.conversation.id, std::move(candidate));
  }
  return candidates;
}

bool is_expired(const RetentionCandidate& candidate, const ChainHead& head, const RetentionScope& scope) {
  const auto& conversation = candidate.conversation;
  return candidate.integrity.last_event_mac == head.event_mac && conversation.has_ended() &&
         conversation.updated_at < scope.cutoff && !candidate.has_job &&
         !std::ranges::binary_search(scope.undelivered_conversations, conversation.id);
}

// Returns the file blobs whose reference count dropped to zero.
std::vector<Id> release_blobs(Session& session, const std::map<Id, int>& reference_counts) {
  const ArrayParameter ids(std::views::keys(reference_counts));
  const ArrayParameter counts(std::views::values(reference_counts));
  auto unreferenced_files = session
                                .execute(R"(
      WITH gone AS (
        DELETE FROM blobs b USING (SELECT unnest($1::uuid[]), unnest($2::int[])) n (id, users)
        WHERE b.id = n.id AND b.users <= n.users RETURNING b.id, b.data IS NULL AS is_file)
      SELECT id FROM gone WHERE is_file)",
                                         ids, counts)
                                .map(&Row::read_id);
  session.execute(R"(UPDATE blobs b SET users = b.users - n.users
                 FROM (SELECT unnest($1::uuid[]), unnest($2::int[])) n (id, users) WHERE b.id = n.id)",
                  ids, counts);
  return unreferenced_files;
}

RetentionResult remove_records(Session& session, const std::vector<RetentionCandidate*>& expired_candidates) {
  std::map<Id, int> reference_counts;
  for (const auto* candidate : expired_candidates) {
    for (const auto blob : candidate->integrity.blobs) ++reference_counts[blob];
  }
  session.execute(R"(WITH history AS (DELETE FROM events WHERE conversation = ANY($1::uuid[]))
                 DELETE FROM conversations WHERE id = ANY($1))",
                  ArrayParameter(expired_candidates, [](const RetentionCandidate* candidate) {
                    return candidate->conversation.id;
                  }));
  return {0, std::ssize(expired_candidates), release_blobs(session, reference_counts)};
}

// An MDN is retained: it is small, and proves the transfer to anyone who has a copy of the document.
bool is_mdn_blob(const Conversation& conversation, Id blob) {
  const auto has_mdn_blob = [&](const std::optional<Leg>& leg) {
    return leg && leg->mdn && leg->mdn->body.id == blob;
  };
  return has_mdn_blob(conversation.request) || has_mdn_blob(conversation.response);
}

RetentionResult remove_payloads(Session& session, AuditMacCalculator& mac_calculator,
                                const std::vector<RetentionCandidate*>& expired_candidates) {
  std::map<Id, int> reference_counts;
  std::map<Id, std::string> integrity_values;
  for (auto* candidate : expired_candidates) {
    auto& integrity = candidate->integrity;
    const auto released_count = std::erase_if(integrity.blobs, [&](Id blob) {
      if (is_mdn_blob(candidate->conversation, blob)) return false;
      ++reference_counts[blob];
      return true;
    });
    if (released_count == 0) continue;
    integrity.mac = mac_calculator.compute_row_mac(candidate->serialized_row, integrity);
    integrity_values[candidate->conversation.id] = integrity.serialize();
  }
  session.execute(R"(UPDATE conversations c SET proof = n.proof
                 FROM (SELECT unnest($1::uuid[]), unnest($2::bytea[])) n (id, proof) WHERE c.id = n.id)",
                  ArrayParameter(std::views::keys(integrity_values)),
                  ArrayParameter(integrity_values, [](const auto& entry) { return Bytes{entry.second}; }));
  return {0, std::ssize(integrity_values), release_blobs(session, reference_counts)};
}

std::optional<CheckpointRow> find_next_checkpoint(Session& session, std::int64_t number,
                                                  bool only_with_payloads = false) {
  const auto rows = session.execute(
      std::string("SELECT") + CheckpointRow::columns + "FROM checkpoints WHERE number > $1::bigint" +
          (only_with_payloads ? " AND NOT stripped" : "") + " ORDER BY number LIMIT 1",
      number);
  if (rows.empty()) return std::nullopt;
  return rows.map(CheckpointRow::read).front();
}

// An empty checkpoint is kept while it is the newest, or if deleting it would hide an integrity violation in
// its successor.
void replace_checkpoint_heads(Session& session, AuditMacCalculator& mac_calculator, CheckpointRow checkpoint,
                              std::string heads) {
  auto next_checkpoint = heads.empty() ? find_next_checkpoint(session, checkpoint.number) : std::nullopt;
  if (next_checkpoint && next_checkpoint->previous_number == checkpoint.number &&
      mac_calculator.compute_checkpoint_mac(*next_checkpoint) == next_checkpoint->mac) {
    next_checkpoint->previous_number = checkpoint.previous_number;
    upsert_checkpoint(session, mac_calculator, *next_checkpoint);
    session.execute("DELETE FROM checkpoints WHERE number = $1::bigint", checkpoint.number);
  } else if (heads != checkpoint.heads) {
    checkpoint.heads = std::move(heads);
    upsert_checkpoint(session, mac_calculator, checkpoint);
  }
}

}  // namespace

std::optional<RetentionResult> prune_next_checkpoint(Session& session, AuditMacCalculator& mac_calculator,
                                                     const RetentionScope& scope, std::int64_t after) {
  session.execute("SELECT pg_advisory_xact_lock(4130, 61)");
  // A backup holds this lock in shared mode, and needs the payloads that its snapshot refers to.
  if (!session.execute("SELECT pg_try_advisory_xact_lock(4130, 62)").front().read_bool()) return std::nullopt;
  const bool is_pruning_records = scope.target == RetentionScope::Target::records;
  const auto checkpoint = find_next_checkpoint(session, after, !is_pruning_records);
  if (!checkpoint) return std::nullopt;
  if (mac_calculator.compute_checkpoint_mac(*checkpoint) != checkpoint->mac)
    return RetentionResult{checkpoint->number};
  if (checkpoint->created_at >= scope.cutoff) return std::nullopt;

  const auto heads = ChainHead::parse_all(checkpoint->heads);
  auto candidates = lock_candidates(session, mac_calculator, heads);
  std::vector<RetentionCandidate*> expired_candidates;
  std::string retained_heads;
  for (const auto& head : heads) {
    const auto found = candidates.find(head.conversation);
    auto* candidate = found == candidates.end() ? nullptr : &found->second;
    const bool has_later_head = candidate != nullptr && candidate->conversation.event_count > head.position;
    if (has_later_head || (head.get_admin_event_number() && !is_pruning_records)) continue;
    candidate != nullptr&& is_expired(*candidate, head, scope) ? expired_candidates.push_back(candidate)
                                                               : head.append_to(retained_heads);
  }
  auto result = expired_candidates.empty() ? RetentionResult()
                : is_pruning_records       ? remove_records(session, expired_candidates)
                                           : remove_payloads(session, mac_calculator, expired_candidates);
  result.checkpoint_number = checkpoint->number;
  if (is_pruning_records) {
    replace_checkpoint_heads(session, mac_calculator, *checkpoint, std::move(retained_heads));
  } else if (retained_heads.empty()) {
    session.execute("UPDATE checkpoints SET stripped = true WHERE number = $1::bigint", checkpoint->number);
  }
  return result;
}

}  // namespace waybill::db
