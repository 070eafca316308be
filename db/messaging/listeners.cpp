#include <fmt/core.h>

#include "db/messaging/bridge_receipts.hpp"
#include "db/stores.hpp"

namespace waybill::db {
namespace {

const std::string select_listeners =
    "SELECT name, subject, description, kind, id, configured, backlog, parked, congested, last_sequence FROM "
    "listeners ";

Listener read_listener(Row& row) {
  return {{row.read_string(), row.read_string(), row.read_string(), row.read_enum<ListenerKind>()},
          row.read_int64(),
          row.read_bool(),
          row.read_int64(),
          row.read_int64(),
          row.read_bool(),
          row.read_int64()};
}

void lock_routing(Session& session) { session.execute("SELECT lock_routing(true)"); }

void start_new_epoch(Session& session) { session.execute("UPDATE routing SET epoch = epoch + 1"); }

// Moves the unclaimed messages that match `pattern` to `listener`, in publish order.
void adopt_unclaimed(Session& session, std::int64_t listener, std::string_view pattern) {
  std::vector<std::int64_t> unclaimed_listener_ids;
  for (auto row :
       session.execute("SELECT subject, id FROM listeners WHERE kind = 'unclaimed' AND backlog > 0")) {
    if (matches_pattern(pattern, row.read_string_view())) unclaimed_listener_ids.push_back(row.read_int64());
  }
  if (unclaimed_listener_ids.empty()) return;
  session.execute(R"(
      WITH emptied AS (UPDATE listeners SET backlog = 0 WHERE id = ANY($2::bigint[])),
      waiting AS (DELETE FROM deliveries WHERE listener = ANY($2) RETURNING *),
      moved AS (
        INSERT INTO deliveries (listener, sequence, message, conversation, tracked, expires_at, available_at)
        SELECT $1::bigint, (SELECT last_sequence FROM listeners WHERE id = $1) + row_number() OVER (ORDER BY message),
               message, conversation, tracked, expires_at, available_at FROM waiting RETURNING 1)
      UPDATE listeners SET last_sequence = last_sequence + n, backlog = backlog + n
      FROM (SELECT count(*) AS n FROM moved) counted WHERE id = $1)",
                  listener, ArrayParameter(unclaimed_listener_ids));
}

Result<bool> put_listener(Session& session, const ListenerSpec& spec, bool is_from_config) {
  const auto found =
      session.execute(select_listeners + "WHERE name = $1::text", spec.name).map(read_listener);
  std::int64_t id = 0;
  if (found.empty()) {
    id = session
             .execute(R"(
        WITH made AS (INSERT INTO listeners (name, subject, description, kind, configured)
                      VALUES ($1::text, $2::text, $3::text, $4::text, $5::boolean) RETURNING id)
        UPDATE routing SET last_listener = id FROM made RETURNING id)",
                      spec.name, spec.subject, spec.description, to_string(spec.kind), is_from_config)
             .front()
             .read_int64();
  } else {
    const auto& existing = found.front();
    const bool has_subject_changed = existing.subject != spec.subject;
    if (existing.kind != spec.kind) {
      return fail(Code::conflict,
                  fmt::format("the listener {} is of the kind {}; remove it, or use another name",
                              existing.name, to_string(existing.kind)));
    }
    if (has_subject_changed && existing.is_configured && !is_from_config) {
      return fail(Code::conflict,
                  fmt::format("the listener {} has the subject {} in trading.yaml; change it there",
                              existing.name, existing.subject));
    }
    const bool keeps_description = !is_from_config && (existing.is_configured || spec.description.empty());
    id = existing.id;
    session.execute(
        "UPDATE listeners SET subject = $2::text, description = $3::text, configured = configured OR "
        "$4::boolean WHERE id = $1::bigint",
        id, spec.subject, keeps_description ? existing.description : spec.description, is_from_config);
    if (has_subject_changed) start_new_epoch(session);
  }
  if (spec.kind == ListenerKind::certified) adopt_unclaimed(session, id, spec.subject);
  return found.empty();
}

Status remove_listeners(Session& session, const std::vector<Listener>& listeners) {
  if (listeners.empty()) return {};
  for (const auto& listener : listeners) {
    const auto unconfirmed_count = listener.backlog_count + listener.parked_count;
    if (listener.kind == ListenerKind::certified && unconfirmed_count > 0) {
      return fail(Code::backlog_held,
                  fmt::format("the listener {} has a backlog of {} unconfirmed; let it confirm them, or "
                              "give them up with discard",
                              listener.name, unconfirmed_count));
    }
  }
  session.execute(R"(
      WITH emptied AS (DELETE FROM deliveries WHERE listener = ANY($1::bigint[]))
      DELETE FROM listeners WHERE id = ANY($1))",
                  ArrayParameter(listeners, &Listener::id));
  start_new_epoch(session);
  return {};
}

class PostgresListeners final : public ListenerStore {
 public:
  explicit PostgresListeners(Pool& pool) : pool_(pool) {}

  Result<bool> upsert(const ListenerSpec& spec) override {
    return pool_.run_transaction([&](Session& session) {
      lock_routing(session);
      return put_listener(session, spec, false);
    });
  }

  Result<Listener> find(std::string_view name) override {
    static const auto sql = select_listeners + "WHERE name = $1::text";
    const auto found = WB_TRY(pool_.select(read_listener, sql, name));
    if (found.empty())
      return fail(Code::not_found, "there is no listener " + quote(name) + "; register it first");
    return found.front();
  }

  Result<std::vector<Listener>> list() override {
    return pool_.select(read_listener,
                        select_listeners + "WHERE kind <> 'unclaimed' OR backlog > 0 ORDER BY name");
  }

  Status remove(std::int64_t listener) override { return remove_where("WHERE id = $1::bigint", listener); }

  Result<std::int64_t> fetch_and_reset_lost_count(std::int64_t listener, Time now) override {
    const auto lost_counts = WB_TRY(pool_.select(&Row::read_int64, R"(
        UPDATE listeners l SET lost = 0, seen_at = $2::timestamptz
        FROM (SELECT id, lost FROM listeners WHERE id = $1::bigint FOR UPDATE) old WHERE l.id = old.id RETURNING old.lost)",
                                                 listener, now));
    if (lost_counts.empty()) return fail(Code::not_found, "the listener was removed");
    return lost_counts.front();
  }

  Status remove_idle_reliable_listeners(Time idle_since) override {
    const std::string idle_condition = "WHERE kind = 'reliable' AND seen_at < $1::timestamptz";
    const auto found = WB_TRY(pool_.select(read_listener, select_listeners + idle_condition, idle_since));
    return found.empty() ? Status() : remove_where(idle_condition, idle_since);
  }

  BridgeReceipts& get_bridge_receipts() override { return *bridge_receipts_; }

 private:
  template <typename Value>
  Status remove_where(const std::string& condition, const Value& value) {
    return pool_.run_transaction([&](Session& session) {
      lock_routing(session);
      return remove_listeners(session,
                              session.execute(select_listeners + condition, value).map(read_listener));
    });
  }

  Pool& pool_;
  const std::unique_ptr<BridgeReceipts> bridge_receipts_ = make_bridge_receipts(pool_);
};

}  // namespace

Status configure_listeners(Session& session, const std::vector<ListenerSpec>& specs) {
  lock_routing(session);
  std::map<std::string, Listener> obsolete_listeners;
  for (auto& listener : session.execute(select_listeners + "WHERE configured").map(read_listener))
    obsolete_listeners[listener.name] = listener;
  for (const auto& spec : specs) {
    const auto existing = obsolete_listeners.extract(spec.name);
    const bool is_unchanged =
        existing && std::tie(existing.mapped().subject, existing.mapped().description,
                             existing.mapped().kind) == std::tie(spec.subject, spec.description, spec.kind);
    if (!is_unchanged) WB_TRY(put_listener(session, spec, true));
  }
  const auto removed = std::views::values(obsolete_listeners);
  return remove_listeners(session, {removed.begin(), removed.end()});
}

std::unique_ptr<ListenerStore> make_listener_store(Pool& pool) {
  return std::make_unique<PostgresListeners>(pool);
}

}  // namespace waybill::db
