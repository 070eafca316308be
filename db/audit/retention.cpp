#include <fmt/core.h>

#include <algorithm>

#include "db/audit/internal.hpp"

namespace waybill::db {
namespace {

using namespace std::chrono_literals;

constexpr int message_page_size = 1000;
constexpr std::int64_t heap_pages_per_delete = 128;
// These tables refer to conversations, but have no index on the conversation id.
constexpr std::array dependent_tables{"business_keys", "edi_sent", "edi_received"};
// Far longer than a commit can be in doubt.
constexpr auto min_orphan_file_age = 1h;

// One retention pass.
class RetentionSweep {
 public:
  RetentionSweep(Pool& pool, const std::string& key, PayloadStore& payload_store,
                 RetentionCounts& removed_counts, const std::function<Status()>& after_step)
      : pool_(pool),
        mac_calculator_(key),
        payload_store_(payload_store),
        removed_counts_(removed_counts),
        after_step_(after_step) {}

  // `may_have_orphan_rows` is true if dependent_tables may still have rows of deleted conversations.
  Status run(const RetentionCutoffs& cutoffs, bool& may_have_orphan_rows) {
    const auto latest_cutoff = std::max(cutoffs.records, cutoffs.payloads).value();
    WB_TRY(remove_unclaimed_outcomes(latest_cutoff));
    WB_TRY(find_undelivered(latest_cutoff));
    WB_TRY(remove_messages(latest_cutoff));
    if (cutoffs.records) {
      const auto result =
          prune({RetentionScope::Target::records, *cutoffs.records, undelivered_conversations_},
                removed_counts_.record_count);
      may_have_orphan_rows = may_have_orphan_rows || removed_counts_.record_count > 0;
      WB_TRY(result);
      for (const auto* table : dependent_tables) {
        if (may_have_orphan_rows) WB_TRY(remove_orphan_rows(table, *cutoffs.records));
      }
      may_have_orphan_rows = false;
    }
    if (cutoffs.payloads)
      WB_TRY(prune({RetentionScope::Target::payloads, *cutoffs.payloads, undelivered_conversations_},
                   removed_counts_.payload_count));
    return payload_store_.list_blobs(std::min(latest_cutoff, get_wall_time() - min_orphan_file_age),
                                     [this](const std::vector<Id>& ids) { return remove_orphan_files(ids); });
  }

 private:
  // An outcome message that no listener matches must not retain its conversation indefinitely. A partner's
  // request or reply is an undelivered document, and does retain it.
  Status remove_unclaimed_outcomes(Time cutoff) {
    const auto listeners = WB_TRY(pool_.select(&Row::read_int64, R"(
        SELECT id FROM listeners WHERE kind = 'unclaimed' AND backlog > 0 AND subject NOT LIKE '%.RESPONDER.REQUEST')"));
    for (const auto listener : listeners) {
      for (std::int64_t last_sequence = 0;;) {
        const auto sequences = WB_TRY(remove_outcome_page(listener, last_sequence, cutoff));
        WB_TRY(after_step_());
        if (sequences.empty()) break;
        last_sequence = std::ranges::max(sequences);
      }
    }
    return {};
  }

  Result<std::vector<std::int64_t>> remove_outcome_page(std::int64_t listener, std::int64_t after,
                                                        Time cutoff) {
    return pool_.run_transaction([&](Session& session) -> Result<std::vector<std::int64_t>> {
      // Keeps a new listener from adopting them meanwhile.
      session.execute("SELECT lock_routing(false)");
      return session
          .execute(R"(
          WITH removed AS (
            DELETE FROM deliveries WHERE listener = $1::bigint AND NOT parked AND sequence = ANY(ARRAY(
              SELECT sequence FROM deliveries d
              WHERE listener = $1 AND NOT parked AND sequence > $2::bigint AND NOT tracked AND message < $3::uuid
              AND (SELECT state IN ('completed', 'failed', 'cancelled') AND updated_at < $4::timestamptz
                   FROM conversations WHERE id = d.conversation)
              AND (SELECT subject NOT LIKE '%.INITIATOR.RESPONSE' OR payload_size = 0 FROM messages WHERE id = d.message)
              ORDER BY sequence LIMIT $5::int))
            RETURNING sequence),
          counted AS (UPDATE listeners SET backlog = backlog - (SELECT count(*) FROM removed) WHERE id = $1)
          TABLE removed)",
                   listener, after, Id::make_lower_bound(cutoff + 1min), cutoff, message_page_size)
          .map(&Row::read_int64);
    });
  }

  // Taking the lock waits for the commits in progress. After that, no message older than `cutoff` can appear.
  Status find_undelivered(Time cutoff) {
    WB_TRY(pool_.select(&Row::read_string, "SELECT lock_routing(true)"));
    undelivered_conversations_ = WB_TRY(pool_.select(
        &Row::read_id, "SELECT DISTINCT conversation FROM deliveries WHERE message < $1::uuid ORDER BY 1",
        Id::make_lower_bound(cutoff + 1min)));
    return {};
  }

  // Message rows are the copies delivered to listeners, and are not part of the audit.
  Status remove_messages(Time cutoff) {
    struct MessageRow {
      Id id;
      Id conversation;
      bool is_in_use;
    };
    for (Id after;;) {
      const auto page = WB_TRY(
          pool_.select([](Row& row) { return MessageRow{row.read_id(), row.read_id(), row.read_bool()}; }, R"(
          SELECT id, conversation,
                 (SELECT state NOT IN ('completed', 'failed', 'cancelled') FROM conversations WHERE id = m.conversation)
          FROM messages m WHERE id > $1::uuid AND id < $2::uuid ORDER BY id LIMIT $3::int)",
                       after, Id::make_lower_bound(cutoff), message_page_size));
      if (page.empty()) return {};
      after = page.back().id;
      std::vector<Id> deletable_ids;
      for (const auto& message : page) {
        if (!message.is_in_use &&
            !std::ranges::binary_search(undelivered_conversations_, message.conversation))
          deletable_ids.push_back(message.id);
      }
      WB_TRY(pool_.select(&Row::read_id, "DELETE FROM messages WHERE id = ANY($1::uuid[])",
                          ArrayParameter(deletable_ids)));
      WB_TRY(after_step_());
    }
  }

  Status prune(const RetentionScope& scope, std::int64_t& conversation_count) {
    for (std::int64_t after = 0;;) {
      const auto result =
          WB_TRY(pool_.run_transaction([&](Session& session) -> Result<std::optional<RetentionResult>> {
            return prune_next_checkpoint(session, mac_calculator_, scope, after);
          }));
      if (!result) return {};
      after = result->checkpoint_number;
      conversation_count += result->conversation_count;
      for (const auto file : result->unreferenced_files) WB_TRY(payload_store_.remove(file));
      WB_TRY(after_step_());
    }
  }

  Status remove_orphan_rows(const std::string& table, Time cutoff) {
    const auto page_counts = WB_TRY(pool_.select(
        &Row::read_int64, "SELECT pg_relation_size($1::text::regclass) / current_setting('block_size')::int",
        table));
    const auto sql = "DELETE FROM " + table + R"( t
        WHERE ctid >= $1::text::tid AND ctid < $2::text::tid AND conversation < $3::uuid
        AND (SELECT true FROM conversations WHERE id = t.conversation) IS NULL)";
    for (std::int64_t page = 0; page < page_counts.front(); page += heap_pages_per_delete) {
      WB_TRY(pool_.select(&Row::read_id, sql, fmt::format("({},0)", page),
                          fmt::format("({},0)", page + heap_pages_per_delete),
                          Id::make_lower_bound(cutoff + 1min)));
      WB_TRY(after_step_());
    }
    return {};
  }

  Status remove_orphan_files(const std::vector<Id>& ids) {
    const auto orphan_ids = WB_TRY(pool_.select(
        &Row::read_id,
        "SELECT file FROM unnest($1::uuid[]) file WHERE (SELECT true FROM blobs WHERE id = file) IS NULL",
        ArrayParameter(ids)));
    for (const auto orphan_id : orphan_ids) WB_TRY(payload_store_.remove(orphan_id));
    removed_counts_.orphan_file_count += std::ssize(orphan_ids);
    return after_step_();
  }

  Pool& pool_;
  AuditMacCalculator mac_calculator_;
  PayloadStore& payload_store_;
  RetentionCounts& removed_counts_;
  const std::function<Status()>& after_step_;
  std::vector<Id> undelivered_conversations_;
};

class PostgresRetention final : public Retention {
 public:
  PostgresRetention(Pool& pool, std::string key, PayloadStore& payload_store)
      : pool_(pool), key_(std::move(key)), payload_store_(payload_store) {}

  Status delete_expired(const RetentionCutoffs& cutoffs, RetentionCounts& removed_counts,
                        const std::function<Status()>& after_step) override {
    const std::scoped_lock lock(mutex_);
    return RetentionSweep(pool_, key_, payload_store_, removed_counts, after_step)
        .run(cutoffs, may_have_orphan_rows_);
  }

 private:
  Pool& pool_;
  const std::string key_;
  PayloadStore& payload_store_;
  std::mutex mutex_;
  bool may_have_orphan_rows_ = true;
};

}  // namespace

std::unique_ptr<Retention> make_retention(Pool& pool, const std::string& key, PayloadStore& payload_store) {
  return std::make_unique<PostgresRetention>(pool, key, payload_store);
}

}  // namespace waybill::db
