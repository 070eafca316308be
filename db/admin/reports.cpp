#include <fmt/core.h>

#include "db/admin/conversation_query.hpp"
#include "db/admin/stores.hpp"
#include "db/sql/pool.hpp"

namespace waybill::db {
namespace {

class PostgresReportStore final : public ReportStore {
 public:
  explicit PostgresReportStore(Pool& pool) : pool_(pool) {}

  Result<int> count_conversations(const ConversationFilter& filter) override {
    const ConversationQuery query(filter);
    const auto sql = fmt::format("SELECT count(*) FROM ({}) counted", query.get_sql());
    return pool_.call_with_session([&](Session& session) -> Result<int> {
      return session.execute_encoded(sql, query.get_parameters()).front().read_int();
    });
  }

  Result<bool> is_prefix_too_broad(const std::string& text) override {
    const auto build_overflow_condition = [](const std::string& table, const std::string& term) {
      return fmt::format("EXISTS (SELECT FROM {} WHERE {} OFFSET {})", table,
                         build_prefix_condition(term, "$1::text"), max_prefix_matches);
    };
    static const auto sql = "SELECT " + build_overflow_condition("search_terms", "term") + " OR " +
                            build_overflow_condition("business_keys", business_key_term);
    const auto found = WB_TRY(pool_.select(&Row::read_bool, sql, text));
    return found.front();
  }

  Result<std::vector<TrafficCount>> count_traffic(Time since, Duration bucket_width) override {
    const auto read_row = [](Row& row) {
      return TrafficCount{row.read_time(), row.read_enum<Role>(), row.read_enum<Direction>(),
                          row.read_int64()};
    };
    return pool_.select(read_row, R"(
        SELECT date_bin($2::bigint * interval '1 ms', at, $1::timestamptz), role, direction, sum(started)
        FROM traffic WHERE at >= $1 GROUP BY 1, 2, 3)",
                        since, std::int64_t{bucket_width.count()});
  }

  Result<std::vector<FailureCount>> count_failures(Time since, Duration bucket_width) override {
    return pool_.select([](Row& row) { return FailureCount{row.read_time(), row.read_int64()}; }, R"(
        SELECT date_bin($2::bigint * interval '1 ms', at, $1::timestamptz), count(*)
        FROM failures WHERE at >= $1 GROUP BY 1)",
                        since, std::int64_t{bucket_width.count()});
  }

  Result<std::optional<std::pair<Id, Event>>> find_last_signature_event(
      const std::vector<Id>& conversations) override {
    const auto read_row = [](Row& row) {
      return std::pair<Id, Event>{row.read_id(),
                                  Event{row.read_string(), row.read_string(), row.read_time()}};
    };
    const auto found = WB_TRY(pool_.select(read_row, R"(
        SELECT conversation, kind, detail, at FROM events
        WHERE conversation = ANY($1::uuid[]) AND kind IN ('verified', 'receipt')
          AND strpos(detail, 'signed with') > 0 ORDER BY at DESC LIMIT 1)",
                                           ArrayParameter(conversations)));
    if (found.empty()) return std::nullopt;
    return found.front();
  }

 private:
  Pool& pool_;
};

}  // namespace

std::unique_ptr<ReportStore> make_report_store(Pool& pool) {
  return std::make_unique<PostgresReportStore>(pool);
}

}  // namespace waybill::db
