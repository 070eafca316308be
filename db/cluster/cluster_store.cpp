#include "db/cluster/cluster_store.hpp"

#include "db/cluster/notifications.hpp"
#include "db/sql/pool.hpp"
#include "db/sql/timeouts.hpp"

namespace waybill::db {
namespace {

// The advisory lock detects a dead process immediately; seen_at detects a frozen or partitioned machine.
const std::string select_members = R"(
    SELECT id, name, version,
           CASE WHEN backend = pg_backend_pid() THEN state
                WHEN seen_at < now() - interval '5 s' THEN 'lost'
                WHEN pg_try_advisory_xact_lock_shared(4131, backend) THEN 'lost'
                ELSE state END,
           revision, array_to_string(duties, ','), witnessed, found_note, started_at, seen_at,
           timer_time + (now() - seen_at)
    FROM nodes WHERE seen_at > now() - interval '1 hour' ORDER BY started_at, id)";

ClusterMember read_member(Row& row) {
  ClusterMember member{row.read_id(), row.read_string(), row.read_string(), row.read_enum<NodeState>(),
                       row.read_int64()};
  for (const auto leader_role : split(row.read_string_view(), ',')) {
    if (!leader_role.empty()) member.leader_roles.emplace(leader_role);
  }
  member.checked_node_id = row.read_id();
  member.found_marker_file = row.read_bool();
  member.started_at = row.read_time();
  member.last_heartbeat_at = row.read_time();
  member.timer_time = row.read_time();
  return member;
}

class PostgresClusterStore final : public ClusterStore {
 public:
  explicit PostgresClusterStore(std::shared_ptr<Connector> connector) : connector_(std::move(connector)) {}

  // The advisory lock is released when `lock_pool` closes its connection.
  Status run_exclusively(const std::function<Status()>& callback) override {
    Pool lock_pool(connector_, 1, std::nullopt);
    WB_TRY(lock_pool.select(&Row::read_string, "SELECT pg_advisory_lock(4130, 70)"));
    return callback();
  }

  Result<std::optional<InstallationRecord>> load_installation() override {
    const auto found =
        WB_TRY(pool_.select([](Row& row) { return InstallationRecord{row.read_string(), row.read_id()}; },
                            "SELECT root, store FROM installation"));
    if (found.empty()) return std::nullopt;
    return found.front();
  }

  Status save_installation(const InstallationRecord& record) override {
    return pool_.run_with_session([&](Session& session) {
      session.execute(R"(
          INSERT INTO installation (root, store) VALUES ($1::text, $2::uuid)
          ON CONFLICT (only_row) DO UPDATE SET root = $1, store = $2)",
                      record.subject_prefix, record.store_id);
    });
  }

  Result<std::vector<Id>> sample_stored_blobs() override {
    return pool_.select(&Row::read_id, R"(
        (SELECT id FROM blobs WHERE data IS NULL ORDER BY id LIMIT 3) UNION
        (SELECT id FROM blobs WHERE data IS NULL ORDER BY id DESC LIMIT 3))");
  }

  Result<std::vector<ClusterMember>> list_members() override {
    return pool_.select(read_member, select_members);
  }

  Status send_notification(const ClusterNotification& notification) override {
    return pool_.run_with_session([&](Session& session) {
      session.execute("SELECT pg_notify('waybill', $1::text)",
                      serialize_notification(notification, sender_id_));
    });
  }

  Status remove_member(Id node) override {
    return pool_.run_with_session(
        [&](Session& session) { session.execute("DELETE FROM nodes WHERE id = $1::uuid", node); });
  }

  Result<std::vector<ClusterMember>> send_heartbeat(const ClusterMember& self) override {
    return heartbeat_pool_.call_with_session([&](Session& session) -> Result<std::vector<ClusterMember>> {
      register_session(session);
      session.execute(R"(
          WITH forgotten AS (
            DELETE FROM nodes WHERE id IN (
              SELECT id FROM nodes WHERE id <> $1::uuid AND (seen_at < now() - interval '1 hour' OR
                CASE WHEN name = $2::text THEN pg_try_advisory_xact_lock_shared(4131, backend) END)
              FOR UPDATE SKIP LOCKED))
          INSERT INTO nodes
          VALUES ($1, $2, $3::text, $4::text, $5::bigint, $6::text[], $7::uuid, $8::boolean, $9::timestamptz,
                  now(), pg_backend_pid(), $10::timestamptz)
          ON CONFLICT (id) DO UPDATE SET state = $4, revision = $5, duties = $6, witnessed = $7, found_note = $8,
                                         seen_at = now(), backend = pg_backend_pid(), timer_time = $10)",
                      self.id, self.name, self.version, to_string(self.state), self.revision,
                      ArrayParameter(self.leader_roles), self.checked_node_id, self.found_marker_file,
                      self.started_at, now());
      return session.execute(select_members).map(read_member);
    });
  }

  Result<ClusterNotification> wait_for_notification(Duration timeout) override {
    return heartbeat_pool_.call_with_session([&](Session& session) -> Result<ClusterNotification> {
      // A new connection may have missed notifications, and the node's row still has the old backend pid.
      if (register_session(session))
        return ClusterNotification{.has_overflowed = true, .membership_changed = true};
      ClusterNotification notification;
      for (const auto& payload : session.wait_for_notifications(timeout))
        merge_notification(notification, payload, sender_id_);
      return notification;
    });
  }

 private:
  // Takes the liveness lock and starts listening. Returns true if the session is new.
  static bool register_session(Session& session) {
    if (session.is_listening()) return false;
    session.execute("SELECT pg_advisory_lock(4131, pg_backend_pid())");
    session.listen("waybill");
    return true;
  }

  const std::shared_ptr<Connector> connector_;
  const std::string sender_id_ = Id::make().text();
  Pool pool_{connector_, 1, timeouts::commit_statement};
  Pool heartbeat_pool_{connector_, 1, timeouts::commit_statement};
};

}  // namespace

std::unique_ptr<ClusterStore> make_cluster_store(std::shared_ptr<Connector> connector) {
  return std::make_unique<PostgresClusterStore>(std::move(connector));
}

}  // namespace waybill::db
