#include "db/sql/migrate.hpp"

#include <array>

#include "db/sql/session.hpp"

namespace waybill::db {
namespace {

constexpr std::array migrations{
#include "migrations.inc"
};
constexpr int latest_schema_version = static_cast<int>(migrations.size());

}  // namespace

Status check_server(Session& session) {
  auto settings_rows =
      session.execute("SELECT current_setting('server_version_num'), current_setting('server_encoding')");
  auto settings = settings_rows.front();
  if (settings.read_int64() < 140000)
    return fail(Code::configuration, "Waybill needs PostgreSQL 14 or later");
  if (const auto encoding = settings.read_string(); encoding != "UTF8") {
    return fail(Code::configuration,
                "the database's encoding is " + encoding + "; create it with ENCODING 'UTF8'");
  }
  if (session
          .execute(
              "SELECT FROM pg_settings WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals)")
          .empty()) {
    return fail(
        Code::configuration,
        "the PostgreSQL server was built without lz4 compression, which Waybill's tables use; use one "
        "built with --with-lz4, as the packages of Debian and postgresql.org are");
  }
  return {};
}

// CREATE SCHEMA IF NOT EXISTS requires the CREATE privilege, which the owner of an existing schema may lack.
void create_namespace(Session& session) {
  session.execute_script(
      "DO $$ BEGIN IF to_regnamespace('waybill') IS NULL THEN CREATE SCHEMA waybill; END IF; END $$");
}

int read_schema_version(Session& session) {
  return session.execute("SELECT coalesce(max(number), 0) FROM migrations").front().read_int();
}

Status check_schema_version(int version) {
  if (version <= latest_schema_version) return {};
  return fail(Code::configuration,
              "the database has schema " + std::to_string(version) + ", and this Waybill knows only " +
                  std::to_string(latest_schema_version) + "; run the newer Waybill that wrote it");
}

Status migrate(Session& session) {
  WB_TRY(check_server(session));
  int stored_version = 0;
  session.run_transaction([&] {
    session.execute_script(R"(
      SET LOCAL enable_seqscan = on;
      SET LOCAL enable_hashjoin = on;
      SELECT pg_advisory_xact_lock(4130, 1))");
    create_namespace(session);
    session.execute_script(
        "CREATE TABLE IF NOT EXISTS migrations (number integer PRIMARY KEY, applied_at timestamptz DEFAULT "
        "now())");
    stored_version = read_schema_version(session);
    for (int version = stored_version + 1; version <= latest_schema_version; ++version) {
      session.execute_script(migrations.at(version - 1));
      session.execute("INSERT INTO migrations (number) VALUES ($1::int)", version);
    }
    return true;
  });
  return check_schema_version(stored_version);
}

}  // namespace waybill::db
