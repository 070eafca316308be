#include <algorithm>

#include "db/conversations/conversation_json.hpp"
#include "db/stores.hpp"
#include "gateway/base/limits.hpp"

namespace waybill::db {
namespace {

// Limits the size of each transaction when a whole backlog is processed.
constexpr int max_updates_per_transaction = 1000;

// Column lists for `deliveries d` and `messages m`.
const std::string message_columns =
    " m.id, m.subject, m.fields, m.payload, m.payload_offset, m.payload_size, ";
const std::string inline_payload_column =
    " (SELECT substring(data FROM m.payload_offset::int + 1 FOR m.payload_size::int) FROM blobs"
    "  WHERE id = m.payload AND data IS NOT NULL) ";
const std::string delivery_columns =
    " d.listener, d.sequence, d.attempt, d.strikes, d.reason," + message_columns;

// Joins `deliveries d` to the ids in $1, $2 and $3, if they are still leased under that attempt number.
const std::string join_leased_deliveries = R"(
    (SELECT unnest($1::bigint[]), unnest($2::bigint[]), unnest($3::int[])) n (listener, sequence, attempt)
    WHERE (d.listener, d.parked, d.sequence, d.attempt) = (n.listener, false, n.sequence, n.attempt) AND d.worker IS NOT NULL)";
// Joins `deliveries d` to the (sequence, message) pairs in $2 and $3 for listener $1.
const std::string join_delivery_refs = R"(
    (SELECT unnest($2::bigint[]), unnest($3::uuid[])) n (sequence, message)
    WHERE (d.listener, d.parked, d.sequence, d.message) = ($1::bigint, false, n.sequence, n.message))";
const std::string where_worker = " WHERE listener = $1::bigint AND worker = $2::text AND worker <> ''";
const std::string release_update_prefix =
    "UPDATE deliveries d SET worker = NULL, isolated = false, strikes = strikes - 1, available_at = ";

class PostgresDeliveryQueue final : public DeliveryQueue {
 public:
  PostgresDeliveryQueue(Pool& pool, GroupCommitter& committer, BlobStore& store,
                        const MessagingSettings& messaging)
      : pool_(pool), committer_(committer), store_(store), messaging_(messaging) {}

  Result<std::vector<Delivery>> claim(const ClaimRequest& request) override {
    // A batch ends before the first delivery that is suspected of causing timeouts. A row that is due and
    // still has a worker has timed out.
    // `isolated_leases` is materialized so that the planner cannot scan the backlog by the primary key
    // instead.
    static const auto sql = R"(
        WITH isolated_leases AS MATERIALIZED (SELECT listener, worker, available_at FROM deliveries WHERE isolated),
        due AS MATERIALIZED (
          SELECT sequence, message, strikes, timeouts + (worker IS NOT NULL)::int AS timeouts, isolated FROM deliveries
          WHERE listener = $1::bigint AND NOT parked AND available_at <= $4::timestamptz AND (expires_at > $4) IS NOT FALSE
            AND NOT EXISTS (SELECT FROM isolated_leases
                            WHERE listener = $1 AND worker = nullif($2::text, '') AND available_at > $4)
          ORDER BY sequence LIMIT $3::int FOR UPDATE SKIP LOCKED),
        m AS MATERIALIZED (
          SELECT due.sequence, due.timeouts, due.isolated AS was_isolated, m.*, row_number() OVER batch AS position,
                 bool_or($8::int > 0 AND timeouts >= CASE WHEN strikes + 1 >= $8 THEN 1 ELSE 2 END) OVER batch AS suspect,
                 sum(CASE WHEN payload_size <= $6::bigint THEN payload_size ELSE 0 END) OVER batch AS bytes
          FROM due, LATERAL (SELECT * FROM messages WHERE id = due.message OFFSET 0) m
          WINDOW batch AS (ORDER BY sequence))
        UPDATE deliveries d SET worker = $2, available_at = $5::timestamptz, attempt = attempt + 1, strikes = strikes + 1,
          timeouts = m.timeouts, isolated = m.suspect
        FROM m WHERE (d.listener, d.parked, d.sequence) = ($1, false, m.sequence) AND m.bytes <= $7::bigint
          AND (NOT m.suspect OR m.position = 1 AND NOT EXISTS (
            SELECT FROM deliveries WHERE listener = $1 AND worker = $2 AND worker <> '' AND available_at > $4))
        RETURNING m.was_isolated,)" +
                            delivery_columns + inline_payload_column;
    const auto read_claimed = [read_delivery = make_delivery_reader()](Row& row) {
      const bool was_isolated = row.read_bool();
      auto delivery = read_delivery(row);
      delivery.timed_out_in_isolation = was_isolated;
      return delivery;
    };
    auto claimed = WB_TRY(
        pool_.select(read_claimed, sql, request.listener, request.worker, request.max_count, request.now,
                     request.lease_expires_at, std::int64_t{limits::max_inline_blob_bytes},
                     std::int64_t{limits::max_pull_payload_bytes}, request.max_attempts.value_or(0)));
    std::ranges::sort(claimed, {}, &Delivery::id);
    return claimed;
  }

  Result<std::vector<std::int64_t>> find_ready_listeners(const std::vector<std::int64_t>& listeners,
                                                         Time now) override {
    return pool_.select(&Row::read_int64, R"(
        SELECT id FROM unnest($1::bigint[]) id,
          LATERAL (SELECT FROM deliveries WHERE listener = id AND NOT parked AND available_at <= $2::timestamptz
                   ORDER BY sequence LIMIT 1) due)",
                        ArrayParameter(listeners), now);
  }

  Result<int> count_leased(std::int64_t listener, const std::string& worker, Time now) override {
    static const auto sql =
        "SELECT count(*) FROM deliveries" + where_worker + " AND available_at > $3::timestamptz";
    return WB_TRY(pool_.select(&Row::read_int, sql, listener, worker, now)).front();
  }

  Result<bool> has_lease_expiring_between(std::int64_t listener, Time after, Time by) override {
    const auto expiring_leases = WB_TRY(pool_.select(&Row::read_bool, R"(
        WITH leased AS MATERIALIZED (SELECT listener, available_at FROM deliveries WHERE worker <> '')
        SELECT true FROM leased
        WHERE listener = $1::bigint AND available_at > $2::timestamptz AND available_at <= $3::timestamptz LIMIT 1)",
                                                     listener, after, by));
    return !expiring_leases.empty();
  }

  Result<std::vector<Delivery>> list_parked(std::int64_t listener, std::int64_t after, int limit) override {
    static const auto sql =
        "SELECT" + delivery_columns + R"(NULL FROM deliveries d JOIN messages m ON m.id = d.message
        WHERE listener = $1::bigint AND parked AND sequence > $2::bigint ORDER BY sequence LIMIT $3::int)";
    return pool_.select(make_delivery_reader(), sql, listener, after, limit);
  }

  Result<Delivery> load_message(Id id) override {
    static const auto sql = "SELECT 0, 0, 0, 0, ''," + message_columns + inline_payload_column +
                            "FROM messages m WHERE id = $1::uuid";
    const auto found = WB_TRY(pool_.select(make_delivery_reader(), sql, id));
    if (found.empty()) return fail(Code::not_found, "there is no message " + id.text());
    return found.front();
  }

  DeliveryUpdates confirm(const std::vector<DeliveryId>& ids,
                          const DeliveryTransitionFunction& transition) override {
    static const auto sql =
        build_delivery_update_sql("DELETE FROM deliveries d USING" + join_leased_deliveries);
    return update_leased_deliveries(Outcome::confirmed, transition, sql, ids);
  }

  DeliveryUpdates reject(const std::vector<DeliveryId>& ids, const std::string& reason, Time now,
                         const DeliveryTransitionFunction& transition) override {
    static const auto sql = build_delivery_update_sql(R"(
        UPDATE deliveries d SET worker = NULL, isolated = false, reason = $4::text, parked = strikes >= $6::int,
          available_at = $5::timestamptz + least($7::bigint * 2 ^ least(strikes - 1, 40), $8::bigint) * interval '1 ms'
        FROM)" + join_leased_deliveries);
    return update_leased_deliveries(Outcome::rejected, transition, sql, ids, reason, now,
                                    messaging_.max_attempts,
                                    std::int64_t{messaging_.initial_redelivery_delay.count()},
                                    std::int64_t{messaging_.max_redelivery_delay.count()});
  }

  DeliveryUpdates extend_leases(const std::vector<DeliveryId>& ids, Time lease_expiry) override {
    static const auto sql = build_delivery_update_sql(
        "UPDATE deliveries d SET available_at = $4::timestamptz FROM" + join_leased_deliveries);
    return update_leased_deliveries(Outcome::rescheduled, {}, sql, ids, lease_expiry);
  }

  DeliveryUpdates release(const std::vector<DeliveryId>& ids, Time retry_at) override {
    static const auto sql =
        build_delivery_update_sql(release_update_prefix + "$4::timestamptz FROM" + join_leased_deliveries);
    return update_leased_deliveries(Outcome::rescheduled, {}, sql, ids, retry_at);
  }

  DeliveryUpdates extend_worker_leases(std::int64_t listener, const std::string& worker,
                                       Time lease_expiry) override {
    static const auto sql =
        build_delivery_update_sql("UPDATE deliveries d SET available_at = $3::timestamptz" + where_worker);
    return update_deliveries(Outcome::rescheduled, {}, sql, listener, worker, lease_expiry);
  }

  DeliveryUpdates release_worker_leases(std::int64_t listener, const std::string& worker, Time now) override {
    // An expired lease still counts as a failure: a worker that crashed calls this when it restarts under the
    // same name.
    static const auto sql = build_delivery_update_sql(R"(
        UPDATE deliveries d SET worker = NULL, available_at = $3::timestamptz, strikes = strikes - (available_at > $3)::int,
          timeouts = timeouts + (available_at <= $3)::int, isolated = isolated AND available_at <= $3)" +
                                                      where_worker);
    return update_deliveries(Outcome::rescheduled, {}, sql, listener, worker, now);
  }

  DeliveryUpdates mark_in_broker(std::int64_t listener, const std::vector<DeliveryRef>& delivery_refs,
                                 Time lease_expiry) override {
    static const auto sql = build_delivery_update_sql(
        "UPDATE deliveries d SET worker = 'consumers', available_at = $4::timestamptz FROM" +
        join_delivery_refs);
    if (delivery_refs.empty()) return {};
    return update_deliveries(Outcome::rescheduled, {}, sql, listener,
                             ArrayParameter(delivery_refs, &DeliveryRef::sequence),
                             ArrayParameter(delivery_refs, &DeliveryRef::message), lease_expiry);
  }

  DeliveryUpdates confirm_in_broker(std::int64_t listener, const std::vector<DeliveryRef>& delivery_refs,
                                    const DeliveryTransitionFunction& transition) override {
    static const auto sql = build_delivery_update_sql("DELETE FROM deliveries d USING" + join_delivery_refs);
    if (delivery_refs.empty()) return {};
    return update_deliveries(Outcome::confirmed, transition, sql, listener,
                             ArrayParameter(delivery_refs, &DeliveryRef::sequence),
                             ArrayParameter(delivery_refs, &DeliveryRef::message));
  }

  DeliveryUpdates requeue_lost(std::int64_t listener, Time before, Time now) override {
    static const auto sql =
        build_delivery_update_sql(release_update_prefix + R"($3::timestamptz WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM deliveries WHERE listener = $1::bigint AND worker = 'consumers' AND worker <> ''
        AND available_at < $2::timestamptz LIMIT $4::int FOR UPDATE)))");
    return update_deliveries(Outcome::rescheduled, {}, sql, listener, before, now,
                             max_updates_per_transaction);
  }

  DeliveryUpdates replay(std::int64_t listener, const std::vector<std::int64_t>& sequences, Time now,
                         const DeliveryTransitionFunction& transition) override {
    static const auto sql = build_delivery_update_sql(R"(
        UPDATE deliveries d SET parked = false, strikes = 0, timeouts = 0, available_at = $3::timestamptz
        WHERE listener = $1::bigint AND parked AND sequence = ANY(ARRAY(
          SELECT sequence FROM deliveries WHERE listener = $1 AND parked
          AND (cardinality($2::bigint[]) = 0 OR sequence = ANY($2)) ORDER BY sequence LIMIT $4::int)))");
    return update_deliveries(Outcome::replayed, transition, sql, listener, ArrayParameter(sequences), now,
                             max_updates_per_transaction);
  }

  DeliveryUpdates discard(std::int64_t listener, std::int64_t through_sequence, BacklogPart part,
                          const DeliveryTransitionFunction& transition) override {
    static const auto sql = build_delivery_update_sql(R"(
        DELETE FROM deliveries d WHERE ctid = ANY(ARRAY(
          SELECT ctid FROM deliveries WHERE listener = $1::bigint AND parked = ANY($4::boolean[]) AND sequence <= $2::bigint
          ORDER BY parked, sequence LIMIT $3::int FOR UPDATE)))");
    const std::array parked_values{part == BacklogPart::parked, part != BacklogPart::queued};
    return update_deliveries(Outcome::discarded, transition, sql, listener, through_sequence,
                             max_updates_per_transaction, ArrayParameter(parked_values));
  }

  // WITH TIES keeps one message's deliveries together, so that one ERROR names all its listeners.
  DeliveryUpdates expire(Time now, const DeliveryTransitionFunction& transition) override {
    const auto has_expired = WB_TRY(
        pool_.select(&Row::read_bool, "SELECT (min(expires_at) <= $1::timestamptz) FROM deliveries", now));
    if (!has_expired.front()) return {};
    static const auto sql = build_delivery_update_sql(R"(
        DELETE FROM deliveries d WHERE ctid = ANY(ARRAY(
          SELECT ctid FROM deliveries WHERE expires_at <= $1::timestamptz
          ORDER BY expires_at, message FETCH FIRST ($2::int) ROWS WITH TIES)))");
    return update_deliveries(Outcome::expired, transition, sql, now, max_updates_per_transaction);
  }

 private:
  using Outcome = DeliveryUpdate::Outcome;

  std::function<Delivery(Row&)> make_delivery_reader() {
    return [this](Row& row) {
      Delivery delivery{.id = {row.read_int64(), row.read_int64(), row.read_int()}};
      delivery.counted_attempts = row.read_int();
      delivery.rejection_reason = row.read_string();
      delivery.message = row.read_id();
      delivery.subject = row.read_string();
      delivery.fields = parse_stored_fields(row.read_string_view());
      if (row.skip_null()) return delivery;
      const BlobRef ref{row.read_id(), static_cast<std::uint64_t>(row.read_int64()),
                        static_cast<std::uint64_t>(row.read_int64())};
      delivery.payload = row.skip_null() ? store_.find(ref) : Blob(row.read_bytes());
      return delivery;
    };
  }

  template <typename... Values>
  DeliveryUpdates update_deliveries(Outcome outcome, const DeliveryTransitionFunction& transition,
                                    const std::string& sql, const Values&... values) {
    DeliveryWrite request{
        [&](Session& session) { return read_delivery_updates(session.execute(sql, values...), outcome); },
        transition};
    auto future = request.promise.get_future();
    committer_.submit(std::move(request));
    return future.get();
  }

  template <typename... Values>
  DeliveryUpdates update_leased_deliveries(Outcome outcome, const DeliveryTransitionFunction& transition,
                                           const std::string& sql, const std::vector<DeliveryId>& ids,
                                           const Values&... values) {
    if (ids.empty()) return {};
    return update_deliveries(outcome, transition, sql, ArrayParameter(ids, &DeliveryId::listener),
                             ArrayParameter(ids, &DeliveryId::sequence),
                             ArrayParameter(ids, &DeliveryId::attempt), values...);
  }

  Pool& pool_;
  GroupCommitter& committer_;
  BlobStore& store_;
  const MessagingSettings messaging_;
};

}  // namespace

std::unique_ptr<DeliveryQueue> make_delivery_queue(Pool& pool, GroupCommitter& committer, BlobStore& store,
                                                   const MessagingSettings& messaging) {
  return std::make_unique<PostgresDeliveryQueue>(pool, committer, store, messaging);
}

}  // namespace waybill::db
