#include <fmt/core.h>

#include <boost/json/parse.hpp>

#include "db/sql/session.hpp"
#include "tests/bench/api.hpp"
#include "tests/bench/measure.hpp"

namespace waybill::bench {
namespace {

// Thirty days of conversations with 200 partners, with realistic row sizes. Half belong to p0, which only
// receives; one in 100 is failed, one in 1,000 is open, and the rare standards and operations occur only in
// the oldest rows.
constexpr const char* insert_history_sql = R"(
  WITH made AS (
    INSERT INTO conversations (id, role, state, standard, host, partner, operation, transaction_id, created_at,
                               updated_at, detail)
    SELECT (lpad(to_hex((extract(epoch FROM at) * 1000)::bigint), 12, '0') || '7' || lpad(to_hex(n), 19, '0'))::uuid,
           CASE WHEN n % 4 = 1 THEN 'responder' ELSE 'initiator' END,
           CASE WHEN n % 100 = 7 THEN 'failed' WHEN n % 1000 = 3 THEN 'awaiting-receipt' ELSE 'completed' END,
           CASE WHEN n < 20 THEN 'EDI-EDIFACT' WHEN n % 3 = 0 THEN 'EDI-X12' ELSE 'EZComm' END, 'acme',
           'p' || CASE WHEN n % 2 = 0 THEN 0 ELSE 1 + n % 199 END,
           CASE WHEN n < 20 THEN 'Old/1.0/Order' ELSE 'BC/1.0/Notify' END, 'PO-' || 1000000 + n, at, at,
           json_build_object('transport', 'as2', 'request', json_build_object(
             'messageID', md5(n::text) || '@partner.example',
             'document', json_build_object('fileName', CASE WHEN n % 2 = 0 THEN 'order' ELSE 'f' || n END || '.xml'),
             'headers', json_build_object('Filler', repeat(md5(n::text), 25))))
    FROM generate_series($1::int, $2::int) n,
         LATERAL (SELECT $4::timestamptz - interval '30 days' * (1 - n / $3::int::float8)) t (at)
    RETURNING id, standard, transaction_id)
  INSERT INTO business_keys SELECT 'INV' || substr(transaction_id, 3), 'invoice', id FROM made
  WHERE standard = 'EDI-X12')";

// Each filter with the minimum number of conversations that it must match; 0 means exactly none.
const std::vector<std::pair<std::string, std::size_t>> history_filters{
    {"", 100},
    {"partner=p0", 100},
    {"partner=p2", 1},
    {"partner=p0&role=responder", 0},
    {"role=responder", 100},
    {"role=private", 0},
    {"standard=EDI-EDIFACT", 19},
    {"operationID=Old/1.0/Order&state=completed", 17},
    {"state=failed&resent=false", 1},
    {"state=failed&partner=p0", 0},
    {"state=open&until=1h", 1},
    {"since=20d&until=19d&role=initiator", 1},
    {"transactionID=PO-1000300", 1},
    {"q=po+1000300", 1},
    {"q=1000300", 1},
    {"q=INV-1000300", 1},
    {"q=f301.xml", 1},
    {"q=order.xml", 100},
    {"q=order.xml&state=failed", 0},
    {"q=order.xml&partner=p2", 0},
    {"q=order.xml&standard=EDI-EDIFACT", 9},
    {"q=p", 100},
    {"q=nothing", 0}};

const Scenario history_scenario(
    "history", "lists, searches and the overview over a million conversations", [](BenchmarkRun& bench) {
      const Gateway gateway(bench, "acme");
      db::Session database(
          fmt::format("host='{}' user=waybill", (gateway.get_directory() / "data/postgres").string()));
      const int conversation_count = std::max(static_cast<int>(bench.apply_scale(1'000'000)), 500);
      constexpr int batch_size = 10'000;
      const auto end_time = now();
      for (int first_row = 1; first_row <= conversation_count; first_row += batch_size)
        database.execute(insert_history_sql, first_row,
                         std::min(first_row + batch_size - 1, conversation_count), conversation_count,
                         end_time);
      database.execute_script("VACUUM ANALYZE");

      ApiClient api(gateway);
      const auto measure = [&](const std::string& target) {
        std::vector<double> durations;
        std::string response;
        while (durations.size() < 5)
          durations.push_back(measure_seconds([&] { response = api.get(target); }));
        bench.report(target, format_seconds(compute_median(durations)),
                     fmt::format("{} conversations; the first call {}", conversation_count,
                                 format_seconds(durations.front())));
        return boost::json::parse(response);
      };
      for (const auto& [filter, min_count] : history_filters) {
        const auto found_count = measure("/v1/conversations?" + filter).at("conversations").as_array().size();
        check(min_count == 0 ? found_count == 0 : found_count >= min_count,
              fmt::format("{} found {}", filter, found_count));
      }
      for (const std::string period : {"24h", "30d"})
        check(measure("/v1/overview?period=" + period).at("open") != 0, "the overview counts nothing");
    });

}  // namespace
}  // namespace waybill::bench
