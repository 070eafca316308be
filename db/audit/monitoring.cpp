#include "db/audit/internal.hpp"
#include "db/commit/group_committer.hpp"

namespace waybill::db {
namespace {

class PostgresMonitoring final : public MonitoringStore {
 public:
  PostgresMonitoring(Pool& pool, GroupCommitter& committer) : pool_(pool), committer_(committer) {}

  void set_commit_observer(std::function<void(const CommitReport&)> callback) override {
    committer_.set_report_callback(std::move(callback));
  }

  Result<std::vector<QueuedJobs>> count_queued_jobs() override {
    return pool_.select([](Row& row) { return QueuedJobs{row.read_string(), row.read_int64()}; },
                        "SELECT name, backlog FROM lanes WHERE backlog > 0 ORDER BY backlog DESC, name");
  }

  Result<bool> try_acquire_lease(const std::string& name, Time now, Time lease_expiry) override {
    const auto acquired_names = WB_TRY(pool_.select(&Row::read_string, R"(
        WITH forgotten AS (DELETE FROM turns WHERE until < $2::timestamptz - interval '1 day' AND name <> $1::text)
        INSERT INTO turns AS t VALUES ($1, $3::timestamptz)
        ON CONFLICT (name) DO UPDATE SET until = $3 WHERE t.until <= $2 RETURNING name)",
                                                    name, now, lease_expiry));
    return !acquired_names.empty();
  }

  Status set_lease_expiry(const std::string& name, Time lease_expiry) override {
    return pool_.run_with_session([&](Session& session) {
      session.execute("UPDATE turns SET until = $2::timestamptz WHERE name = $1::text", name, lease_expiry);
    });
  }

 private:
  Pool& pool_;
  GroupCommitter& committer_;
};

}  // namespace

std::unique_ptr<MonitoringStore> make_monitoring(Pool& pool, GroupCommitter& committer) {
  return std::make_unique<PostgresMonitoring>(pool, committer);
}

}  // namespace waybill::db
