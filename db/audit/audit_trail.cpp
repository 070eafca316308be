#include "db/audit/internal.hpp"

namespace waybill::db {
namespace {

// Bounds the memory used for checkpointing after a period in which no node wrote a checkpoint.
constexpr int max_commits_per_transaction = 500;
// A checkpoint is also one step of retention.
constexpr int max_heads_per_checkpoint = 1000;

// Keeps only the last chain head of each conversation: its MAC covers the earlier events.
std::vector<std::string> build_checkpoint_contents(const std::vector<std::string>& commits) {
  std::map<Id, ChainHead> last_heads;
  for (const auto& commit : commits) {
    for (const auto& head : ChainHead::parse_all(commit)) {
      auto& last_head = last_heads.try_emplace(head.conversation, head).first->second;
      if (head.position > last_head.position) last_head = head;
    }
  }
  std::vector<std::string> contents;
  int head_count = 0;
  for (const auto& head : std::views::values(last_heads)) {
    if (head_count++ % max_heads_per_checkpoint == 0) contents.emplace_back();
    head.append_to(contents.back());
  }
  return contents;
}

class PostgresAuditTrail final : public AuditTrail {
 public:
  PostgresAuditTrail(Pool& pool, std::string key) : pool_(pool), key_(std::move(key)) {}

  Result<Checkpoint> write_checkpoint() override {
    const std::scoped_lock lock(checkpoint_mutex_);
    auto state = WB_TRY(pool_.call_with_session(
        [](Session& session) -> Result<CheckpointState> { return read_checkpoint_state(session); }));
    const auto through_number = state.last_pending_number;
    // Even with no pending commits, a new checkpoint is written if checkpoints have disappeared, to record
    // the gap.
    for (bool has_more = through_number > 0 || state.latest_checkpoint.number < max_seen_number_; has_more;) {
      state.latest_checkpoint = WB_TRY(pool_.run_transaction([&](Session& session) -> Result<Checkpoint> {
        return write_checkpoint_batch(session, through_number, has_more);
      }));
    }
    max_seen_number_ = state.latest_checkpoint.number;
    return state.latest_checkpoint;
  }

  Result<std::optional<Checkpoint>> find_checkpoint(std::int64_t number) override {
    static const auto sql =
        std::string("SELECT") + CheckpointRow::columns + "FROM checkpoints WHERE number = $1::bigint";
    const auto found = WB_TRY(pool_.select(CheckpointRow::read, sql, number));
    if (found.empty()) return std::nullopt;
    return Checkpoint{number, found.front().created_at};
  }

  Result<CheckedRows> check_checkpoints(std::int64_t after) override {
    return verify_in_snapshot(verify_checkpoint_page, after);
  }

  Result<CheckedRows> check_admin_events(std::int64_t after) override {
    return verify_in_snapshot(verify_admin_event_page, after);
  }

  Result<std::vector<CheckedConversation>> check_conversations(Id after) override {
    return verify_in_snapshot(verify_conversation_page, after);
  }

  Result<std::set<Id>> list_retained_blobs(Id conversation) override {
    const auto found = WB_TRY(pool_.select(
        RowIntegrity::read, "SELECT proof FROM conversations WHERE id = $1::uuid", conversation));
    if (found.empty()) return {};
    return std::set(found.front().blobs.begin(), found.front().blobs.end());
  }

  // The one-hour margins allow for a node that lags behind the newest revision, and for clock skew.
  Result<HistoricalCertificates> load_historical_certificates(const Conversation& conversation) override {
    const auto read_certificate = [](Row& row) { return std::pair{row.read_bool(), row.read_string()}; };
    const auto found = WB_TRY(pool_.select(read_certificate, R"(
        WITH used AS MATERIALIZED (
          SELECT document::json AS d,
                 coalesce(name_history::json -> 'hosts' -> $1::text ->> -1, $1) AS host,
                 coalesce(name_history::json -> 'partners' -> $2::text ->> -1, $2) AS partner
          FROM revisions
          WHERE created_at <= $4::timestamptz + interval '1 hour' AND number >= coalesce(
            (SELECT max(number) FROM revisions WHERE created_at < $3::timestamptz - interval '1 hour'), 0))
        SELECT true, json_array_elements(d #> ARRAY['hosts', host, 'keys']) ->> 'certificate' FROM used
        UNION
        SELECT false, json_array_elements(d #> ARRAY['partners', partner, 'certificates']) ->> 'certificate'
        FROM used)",
                                           conversation.host, conversation.partner, conversation.created_at,
                                           conversation.updated_at));
    HistoricalCertificates certificates;
    for (const auto& [is_host_certificate, pem] : found)
      (is_host_certificate ? certificates.hosts : certificates.partners).insert(pem);
    return certificates;
  }

 private:
  struct CheckpointState {
    std::int64_t last_pending_number = 0;
    Checkpoint latest_checkpoint;
  };

  static CheckpointState read_checkpoint_state(Session& session) {
    const auto rows = session.execute(R"(
        SELECT coalesce((SELECT max(number) FROM unsealed), 0), coalesce(c.number, 0), c.at
        FROM (SELECT) one LEFT JOIN (SELECT number, at FROM checkpoints ORDER BY number DESC LIMIT 1) c ON true)");
    auto row = rows.front();
    return {row.read_int64(), {row.read_int64(), parse_time(row.read_string_view()).value_or(Time())}};
  }

  Checkpoint write_checkpoint_batch(Session& session, std::int64_t through_number, bool& has_more) const {
    session.execute("SELECT pg_advisory_xact_lock(4130, 60)");
    auto latest_checkpoint = read_checkpoint_state(session).latest_checkpoint;
    const auto commits = session
                             .execute(R"(
        DELETE FROM unsealed WHERE number = ANY(ARRAY(
          SELECT number FROM unsealed WHERE number <= $1::bigint ORDER BY number LIMIT $2::int)) RETURNING heads)",
                                      through_number, max_commits_per_transaction)
                             .map(&Row::read_bytes);
    has_more = commits.size() == max_commits_per_transaction;
    auto contents = build_checkpoint_contents(commits);
    if (latest_checkpoint.number < max_seen_number_) {
      latest_checkpoint.number = max_seen_number_;
      if (contents.empty()) contents.emplace_back();
    }
    AuditMacCalculator mac_calculator(key_);
    for (auto& heads : contents) {
      latest_checkpoint = {latest_checkpoint.number + 1, get_wall_time()};
      upsert_checkpoint(session, mac_calculator,
                        {latest_checkpoint.number, latest_checkpoint.number - 1, latest_checkpoint.created_at,
                         std::move(heads)});
    }
    return latest_checkpoint;
  }

  template <typename PageResult, typename Cursor>
  Result<PageResult> verify_in_snapshot(PageResult (*verify_page)(Session&, AuditMacCalculator&, Cursor),
                                        Cursor after) {
    return pool_.run_transaction([&](Session& session) -> Result<PageResult> {
      session.execute_script("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY");
      AuditMacCalculator mac_calculator(key_);
      return verify_page(session, mac_calculator, after);
    });
  }

  Pool& pool_;
  const std::string key_;
  std::mutex checkpoint_mutex_;
  std::int64_t max_seen_number_ = 0;
};

}  // namespace

void upsert_checkpoint(Session& session, AuditMacCalculator& mac_calculator,
                       const CheckpointRow& checkpoint) {
  session.execute(R"(
      INSERT INTO checkpoints (number, follows, at, heads, mark)
      VALUES ($1::bigint, $2::bigint, $3::timestamptz, $4::bytea, $5::bytea)
      ON CONFLICT (number) DO UPDATE SET follows = $2, heads = $4, mark = $5)",
                  checkpoint.number, checkpoint.previous_number, checkpoint.created_at,
                  Bytes{checkpoint.heads}, to_bytes(mac_calculator.compute_checkpoint_mac(checkpoint)));
}

std::unique_ptr<AuditTrail> make_audit_trail(Pool& pool, const std::string& key) {
  return std::make_unique<PostgresAuditTrail>(pool, key);
}

}  // namespace waybill::db
