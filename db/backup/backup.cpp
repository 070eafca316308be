#include "db/backup/backup.hpp"

#include "db/audit/audit_mac.hpp"
#include "db/backup/pg_tool_process.hpp"
#include "db/backup/restore_state.hpp"
#include "db/sql/migrate.hpp"

namespace waybill::db {
namespace {

// Pool is not used here: it would replace a lost connection, but not the locks and the snapshot of that
// connection.
template <typename Callback>
std::invoke_result_t<Callback> translate_exceptions(Callback callback) {
  try {
    return callback();
  } catch (const DatabaseError& database_error) {
    return std::unexpected(database_error.to_error());
  }
}

constexpr const char* disable_timeouts_sql = R"(
    SET idle_in_transaction_session_timeout = 0; SET idle_session_timeout = 0; SET statement_timeout = 0)";

class PostgresSnapshot final : public Snapshot {
 public:
  explicit PostgresSnapshot(std::string connection_string)
      : connection_string_(std::move(connection_string)), session_(connection_string_) {}

  Status begin(const std::string& audit_key) {
    session_.execute_script(disable_timeouts_sql);
    // Waits for a running retention step or migration.
    session_.execute_script("SELECT pg_advisory_lock_shared(4130, 62), pg_advisory_lock_shared(4130, 1)");
    session_.execute_script(
        "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; SET LOCAL enable_seqscan = on");
    snapshot_name_ = session_.execute("SELECT pg_export_snapshot()").front().read_string();
    // Nodes take this lock to start.
    session_.execute_script("SELECT pg_advisory_unlock_shared(4130, 1)");
    if (!session_.execute("SELECT to_regclass('migrations') IS NOT NULL").front().read_bool())
      return fail(Code::not_found, "there is nothing to back up: no gateway has run on this database");
    schema_version_ = read_schema_version(session_);
    WB_TRY(check_schema_version(schema_version_));
    for (const auto& key_mac : session_.execute("SELECT mark FROM audit_key").map(read_mac)) {
      if (key_mac == AuditMacCalculator(audit_key).compute_key_mac()) continue;
      return fail(Code::configuration, "the key_file is not this database's, so a backup could not be used");
    }
    payload_ids_ = session_.execute("SELECT id FROM blobs WHERE data IS NULL ORDER BY id").map(&Row::read_id);
    return {};
  }

  int get_schema_version() const override { return schema_version_; }
  const std::vector<Id>& get_stored_payload_ids() const override { return payload_ids_; }

  Status dump(Sink& sink) override {
    return translate_exceptions([&]() -> Status {
      const std::vector<std::string> options{"--format=custom",
                                             "--compress=1",
                                             "--schema=waybill",
                                             "--no-unlogged-table-data",
                                             "--exclude-table=waybill.restore_marker",
                                             "--snapshot=" + snapshot_name_};
      const auto process = WB_TRY(PgToolProcess::start("pg_dump", options, session_, connection_string_));
      WB_TRY(copy(*process, sink));
      WB_TRY(process->finish());
      // An open snapshot keeps the queues from being vacuumed, and the payloads do not need it.
      session_.execute_script("COMMIT");
      return {};
    });
  }

 private:
  const std::string connection_string_;
  Session session_;
  std::string snapshot_name_;
  int schema_version_ = 0;
  std::vector<Id> payload_ids_;
};

class PostgresEmptyDatabase final : public EmptyDatabase {
 public:
  explicit PostgresEmptyDatabase(std::string connection_string)
      : connection_string_(std::move(connection_string)), session_(connection_string_) {}

  Status begin() {
    WB_TRY(check_server(session_));
    session_.execute_script(disable_timeouts_sql);
    session_.execute_script("SELECT pg_advisory_lock(4130, 1)");
    const auto relations = session_.execute(
        "SELECT FROM pg_class WHERE relnamespace = to_regnamespace('waybill') AND relname <> "
        "'restore_marker' LIMIT 1");
    if (relations.empty()) return {};
    return fail(Code::conflict,
                "a gateway has run on this database, and restore overwrites nothing; give it a new data_dir, "
                "or the URL of an empty database");
  }

  Status load(Duration backup_age, const std::function<Status(Sink&)>& write_dump) override {
    return translate_exceptions([&]() -> Status {
      create_namespace(session_);
      write_restore_marker(session_, backup_age);
      const std::vector<std::string> options{"--single-transaction", "--schema=waybill", "--no-owner",
                                             "--no-privileges", "--no-tablespaces"};
      const auto process = WB_TRY(PgToolProcess::start("pg_restore", options, session_, connection_string_));
      WB_TRY(write_dump(*process));
      return process->finish();
    });
  }

 private:
  const std::string connection_string_;
  Session session_;
};

}  // namespace

Result<std::unique_ptr<Snapshot>> Snapshot::create(const std::string& connection_string,
                                                   const std::string& audit_key) {
  return translate_exceptions([&]() -> Result<std::unique_ptr<Snapshot>> {
    auto snapshot = std::make_unique<PostgresSnapshot>(connection_string);
    WB_TRY(snapshot->begin(audit_key));
    return snapshot;
  });
}

Result<std::unique_ptr<EmptyDatabase>> EmptyDatabase::claim(const std::string& connection_string) {
  return translate_exceptions([&]() -> Result<std::unique_ptr<EmptyDatabase>> {
    auto database = std::make_unique<PostgresEmptyDatabase>(connection_string);
    WB_TRY(database->begin());
    return database;
  });
}

}  // namespace waybill::db
