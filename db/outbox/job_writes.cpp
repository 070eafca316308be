#include "db/outbox/job_writes.hpp"

#include <set>

namespace waybill::db {

void JobWrites::add_operation(Id conversation, JobOperation operation) {
  const std::pair job_key(conversation, operation.kind);
  if (operation.action == JobOperation::Action::retry && operations_.contains(job_key)) return;
  operations_.insert_or_assign(job_key, std::move(operation));
}

std::vector<std::string> JobWrites::write(Session& session, const MessagingSettings& messaging) const {
  if (operations_.empty()) return {};
  const auto job_keys = std::views::keys(operations_);
  const auto operations = std::views::values(operations_);
  session.execute(R"(
      WITH orders (conversation, kind, action, lane, due_at, attempt) AS (
        SELECT unnest($1::uuid[]), unnest($2::text[]), unnest($3::text[]), unnest($4::text[]),
               unnest($5::timestamptz[]), unnest($6::int[])),
      added AS (
        INSERT INTO jobs (conversation, kind, lane, due_at, queued_at)
        SELECT conversation, kind, lane, due_at, due_at FROM orders WHERE action = 'add'
        ON CONFLICT (conversation, kind) DO UPDATE SET due_at = excluded.due_at WHERE NOT jobs.leased
        RETURNING lane, (xmax = 0)::int AS change),
      retried AS (
        UPDATE jobs j SET due_at = o.due_at, leased = false FROM orders o
        WHERE o.action = 'retry' AND (j.conversation, j.kind, j.attempt) = (o.conversation, o.kind, o.attempt)),
      dropped AS (
        DELETE FROM jobs j USING orders o WHERE o.action = 'drop' AND (j.conversation, j.kind) = (o.conversation, o.kind)
        RETURNING j.lane, -1 AS change)
      INSERT INTO lanes (name, backlog, congested)
      SELECT lane, sum(change), sum(change) >= $7::bigint FROM (TABLE added UNION ALL TABLE dropped) changes
      GROUP BY lane ORDER BY lane
      ON CONFLICT (name) DO UPDATE SET backlog = lanes.backlog + excluded.backlog,
        congested = lanes.backlog + excluded.backlog > CASE WHEN lanes.congested THEN $8::bigint ELSE $7 - 1 END)",
                  ArrayParameter(std::views::keys(job_keys)),
                  ArrayParameter(operations, [](const JobOperation& o) { return to_string(o.kind); }),
                  ArrayParameter(operations, [](const JobOperation& o) { return to_string(o.action); }),
                  ArrayParameter(operations, &JobOperation::queue_name),
                  ArrayParameter(operations, &JobOperation::due_at),
                  ArrayParameter(operations, &JobOperation::attempt), messaging.high_watermark,
                  messaging.low_watermark);
  std::set<std::string> queue_names;
  for (const auto& operation : operations) {
    if (operation.action == JobOperation::Action::add) queue_names.insert(operation.queue_name);
  }
  return {queue_names.begin(), queue_names.end()};
}

}  // namespace waybill::db
