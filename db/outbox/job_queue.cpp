#include "db/conversations/conversation_rows.hpp"
#include "db/stores.hpp"

namespace waybill::db {
namespace {

JobLease read_lease(Row& row) { return {row.read_id(), row.read_enum<JobKind>(), row.read_int()}; }

class PostgresJobQueue final : public JobQueue {
 public:
  explicit PostgresJobQueue(std::unique_ptr<Pool> pool) : pool_(std::move(pool)) {}

  Result<std::vector<std::string>> find_due_queues(Time now) override {
    return pool_->select(&Row::read_string, R"(
        SELECT name FROM lanes, LATERAL (SELECT FROM jobs WHERE lane = name AND due_at <= $1::timestamptz
                                         ORDER BY due_at LIMIT 1) due
        WHERE backlog > 0)",
                         now);
  }

  Result<std::vector<Job>> claim(const std::map<std::string, ClaimLimit>& claim_limits, Time now,
                                 Time lease_expiry) override {
    static const auto sql = R"(
        WITH claim_limit AS MATERIALIZED (
          SELECT lane, claim_order, queued_after,
                 CASE WHEN in_all IS NULL THEN places
                      ELSE lane_room(lane, places, in_all, $3::timestamptz, $4::timestamptz) END AS places
          FROM (SELECT unnest($1::text[]), unnest($2::int[]), unnest($5::int[]), unnest($6::text[]),
                       unnest($7::timestamptz[])) requested (lane, places, in_all, claim_order, queued_after)),
        by_due_time AS MATERIALIZED (
          SELECT j.* FROM claim_limit,
            LATERAL (SELECT conversation, kind FROM jobs WHERE lane = claim_limit.lane AND due_at <= $3::timestamptz
                     ORDER BY due_at LIMIT claim_limit.places FOR UPDATE SKIP LOCKED) j
          WHERE claim_order = 'due'),
        in_order AS MATERIALIZED (
          SELECT j.* FROM claim_limit,
            LATERAL (SELECT conversation, kind FROM jobs WHERE lane = claim_limit.lane
                     ORDER BY queued_at, conversation LIMIT claim_limit.places) oldest,
            LATERAL (SELECT conversation, kind FROM jobs
                     WHERE (conversation, kind) = (oldest.conversation, oldest.kind) AND due_at <= $3
                     FOR UPDATE SKIP LOCKED) j
          WHERE claim_order = 'strict'),
        probe AS MATERIALIZED (
          SELECT j.* FROM claim_limit,
            LATERAL (SELECT conversation, kind FROM jobs
                     WHERE lane = claim_limit.lane AND queued_at > claim_limit.queued_after AND (NOT leased OR due_at <= $3)
                     ORDER BY queued_at, conversation LIMIT claim_limit.places FOR UPDATE SKIP LOCKED) j
          WHERE claim_order = 'probe'),
        due AS (TABLE by_due_time UNION ALL TABLE in_order UNION ALL TABLE probe),
        claimed AS (
          UPDATE jobs j SET due_at = $4::timestamptz, attempt = attempt + 1, leased = true FROM due
          WHERE (j.conversation, j.kind) = (due.conversation, due.kind) RETURNING j.*)
        SELECT)" + conversation_columns +
                            R"(, j.kind, j.lane, j.attempt, j.queued_at
        FROM claimed j JOIN conversations c ON c.id = j.conversation)";
    const auto read_job = [](Row& row) {
      return Job{read_conversation(row), row.read_enum<JobKind>(), row.read_string(), row.read_int(),
                 row.read_time()};
    };
    const auto limit_values = std::views::values(claim_limits);
    return pool_->select(
        read_job, sql, ArrayParameter(std::views::keys(claim_limits)),
        ArrayParameter(limit_values, &ClaimLimit::max_jobs), now, lease_expiry,
        ArrayParameter(limit_values, &ClaimLimit::cluster_limit),
        ArrayParameter(limit_values,
                       [](const ClaimLimit& claim_limit) { return to_string(claim_limit.order); }),
        ArrayParameter(limit_values, &ClaimLimit::queued_after));
  }

  // A locked job is being updated by a commit, and waiting for its lock could deadlock with that commit.
  Result<std::vector<LeaseRenewal>> renew(const std::vector<JobLease>& leases, Time lease_expiry) override {
    return pool_->select([](Row& row) { return LeaseRenewal{read_lease(row), row.read_bool()}; }, R"(
        WITH leases (conversation, kind, attempt) AS (
          SELECT unnest($1::uuid[]), unnest($2::text[]), unnest($3::int[])),
        held AS MATERIALIZED (
          SELECT j.conversation, j.kind FROM leases JOIN jobs j USING (conversation, kind, attempt)
          WHERE j.leased FOR UPDATE OF j SKIP LOCKED),
        renewed AS (
          UPDATE jobs j SET due_at = $4::timestamptz FROM held
          WHERE (j.conversation, j.kind) = (held.conversation, held.kind)
          RETURNING j.conversation, j.kind, j.attempt, true)
        TABLE renewed UNION ALL
        SELECT *, false FROM leases l WHERE NOT EXISTS (
          SELECT FROM jobs j WHERE (j.conversation, j.kind, j.attempt) = (l.conversation, l.kind, l.attempt)))",
                         ArrayParameter(leases, &JobLease::conversation),
                         ArrayParameter(leases, [](const JobLease& l) { return to_string(l.kind); }),
                         ArrayParameter(leases, &JobLease::attempt), lease_expiry);
  }

  Status make_due(const std::string& queue_name) override {
    return pool_->run_with_session([&](Session& session) {
      session.execute(R"(
          WITH delayed AS MATERIALIZED (
            SELECT conversation, kind FROM jobs WHERE lane = $1::text AND NOT leased AND due_at > queued_at
            FOR UPDATE SKIP LOCKED)
          UPDATE jobs j SET due_at = queued_at FROM delayed d WHERE (j.conversation, j.kind) = (d.conversation, d.kind))",
                      queue_name);
    });
  }

  Result<std::vector<ExpiredJob>> find_expired(Time now, int limit) override {
    return pool_->select([](Row& row) { return ExpiredJob{read_lease(row), row.read_bool()}; }, R"(
        SELECT c.id, j.* FROM conversations c,
          LATERAL (SELECT kind, attempt, leased FROM jobs WHERE (conversation, kind) = (c.id, 'send') LIMIT 1) j
        WHERE state = 'pending' AND detail ->> 'sendBy' IS NOT NULL AND (detail ->> 'sendBy')::bigint <= $1::bigint
        ORDER BY (detail ->> 'sendBy')::bigint LIMIT $2::int)",
                         std::int64_t{now.time_since_epoch().count()}, limit);
  }

 private:
  const std::unique_ptr<Pool> pool_;
};

}  // namespace

std::unique_ptr<JobQueue> make_job_queue(std::unique_ptr<Pool> pool) {
  return std::make_unique<PostgresJobQueue>(std::move(pool));
}

}  // namespace waybill::db
