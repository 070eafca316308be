#include "db/audit/admin_events.hpp"

#include <fmt/core.h>

#include "db/audit/internal.hpp"

namespace waybill::db {

AdminEvent read_admin_event(Row& row) {
  return {row.read_int64(),  parse_time(row.read_string_view()).value_or(Time()),
          row.read_string(), row.read_string(),
          row.read_string(), row.read_string(),
          row.read_int(),    row.read_string()};
}

void append_admin_event(Session& session, const std::string& audit_key, AdminEvent event) {
  event.number = session.execute("SELECT nextval(pg_get_serial_sequence('admin_events', 'number'))")
                     .front()
                     .read_int64();
  const auto mac = AuditMacCalculator(audit_key).compute_admin_event_mac(event);
  std::string serialized_head;
  ChainHead::from_admin_event(event.number, mac).append_to(serialized_head);
  static const auto sql =
      "WITH noted AS (INSERT INTO unsealed (heads) VALUES ($10::bytea)) INSERT INTO admin_events (" +
      admin_event_columns + R"(, mark) OVERRIDING SYSTEM VALUE
      VALUES ($1::bigint, $2::timestamptz, $3::text, $4::text, $5::text, $6::text, $7::int, $8::text, $9::bytea))";
  session.execute(sql, event.number, event.timestamp, event.actor, event.address, event.action, event.target,
                  event.status, event.detail, to_bytes(mac), Bytes{serialized_head});
}

CheckedRows verify_admin_event_page(Session& session, AuditMacCalculator& mac_calculator,
                                    std::int64_t after) {
  constexpr int page_size = 1000;
  static const auto sql = "SELECT" + admin_event_columns +
                          ", mark FROM admin_events WHERE number > $1::bigint ORDER BY number LIMIT $2::int";
  CheckedRows result;
  for (auto row : session.execute(sql, after, page_size)) {
    const auto event = read_admin_event(row);
    if (read_mac(row) != mac_calculator.compute_admin_event_mac(event)) {
      result.violations.push_back(
          {"admin-event", std::to_string(event.number), "it was changed, or is not the gateway's"});
    }
    result.last_number = event.number;
    ++result.row_count;
  }
  return result;
}

void find_missing_admin_events(Session& session, std::int64_t checkpoint_number,
                               const std::vector<ChainHead>& heads,
                               std::vector<IntegrityViolation>& violations) {
  std::vector<std::int64_t> numbers;
  for (const auto& head : heads) {
    if (const auto number = head.get_admin_event_number()) numbers.push_back(*number);
  }
  if (numbers.empty()) return;
  for (auto row : session.execute("SELECT n FROM unnest($1::bigint[]) n WHERE (SELECT true FROM admin_events "
                                  "WHERE number = n) IS NULL",
                                  ArrayParameter(numbers))) {
    violations.push_back({"admin-event", row.read_string(),
                          fmt::format("it was removed, after checkpoint {} sealed it", checkpoint_number)});
  }
}

}  // namespace waybill::db
