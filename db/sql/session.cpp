#include "db/sql/session.hpp"

#include <libpq-fe.h>

#include <atomic>

#include "db/sql/timeouts.hpp"

namespace waybill::db {
namespace {

// Plans are created once, often while the tables are empty, and must remain efficient with millions of rows.
// Every statement is written for an index, so the other scan and join methods are disabled.
constexpr const char* session_settings = R"(
  SET search_path = waybill;
  SET client_encoding = 'UTF8';
  SET client_min_messages = error;
  SET timezone = 'UTC';
  SET datestyle = 'ISO';
  SET bytea_output = 'hex';
  SET default_transaction_isolation = 'read committed';
  SET idle_in_transaction_session_timeout = '8s';
  SET plan_cache_mode = force_generic_plan;
  SET enable_seqscan = off;
  SET enable_bitmapscan = off;
  SET enable_hashjoin = off;
  SET enable_mergejoin = off;
  SET enable_material = off;
  SET jit = off;
  SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off')";

// A pooler in transaction mode assigns an idle client's backend process to other clients.
bool shares_backend(Connection& connection, const std::string& connection_string) {
  constexpr int iteration_count = 3;
  Connection other_connection(connection_string, timeouts::commit_statement);
  for (int iteration = 0; iteration < iteration_count; ++iteration) {
    const auto backend_pid = connection.query_backend_pid();
    other_connection.execute("BEGIN");
    const bool is_shared =
        other_connection.query_backend_pid() == backend_pid || connection.query_backend_pid() != backend_pid;
    other_connection.execute("ROLLBACK");
    if (is_shared) return true;
  }
  return false;
}

// Must run before any SET, which would persist in the pooler's backend. Runs until it has passed once in this
// process.
void check_pool_mode(Connection& connection, const std::string& connection_string) {
  static std::atomic<bool> is_checked = false;
  if (is_checked || !connection.is_pooled()) return;
  if (shares_backend(connection, connection_string)) {
    throw DatabaseError(
        DatabaseError::Kind::server_unavailable,
        "it is behind a connection pooler in transaction mode, and Waybill needs LISTEN, advisory "
        "locks and prepared statements; connect directly, or set pool_mode = session in PgBouncer");
  }
  is_checked = true;
}

}  // namespace

bool Row::skip_null() {
  if (next_cell_->has_value()) return false;
  ++next_cell_;
  return true;
}

std::string Row::read_bytes() {
  const auto hex = read_string_view().substr(2);
  const auto decode_nibble = [](char digit) { return (digit & 15) + 9 * (digit >> 6); };
  std::string decoded(hex.size() / 2, '\0');
  const char* digits = hex.data();  // NOLINT(bugprone-suspicious-stringview-data-usage): read by count
  for (auto& byte : decoded) {
    byte = static_cast<char>(decode_nibble(digits[0]) << 4 | decode_nibble(digits[1]));
    digits += 2;
  }
  return decoded;
}

Session::Session(const std::string& connection_string, std::optional<Duration> max_wait)
    : connection_(connection_string, max_wait) {
  check_pool_mode(connection_, connection_string);
  std::string settings = session_settings;
  if (max_wait) {
    settings += "; SELECT set_config('lock_timeout', '" + format_duration(timeouts::lock) +
                "', false) WHERE current_setting('lock_timeout') = '0'";
  } else {
    settings += "; SET lock_timeout = 0; SET statement_timeout = 0; SET idle_session_timeout = 0";
  }
  execute_script(settings);
}

Rows Session::execute_encoded(const std::string& sql, const std::vector<std::string>& parameters) {
  struct Storage {
    QueryResult result;
    std::vector<std::optional<std::string_view>> cells;
  };
  auto statement = prepared_statements_.find(sql);
  if (statement == prepared_statements_.end()) {
    auto name = "s" + std::to_string(prepared_statements_.size());
    connection_.prepare(name, sql);
    statement = prepared_statements_.emplace(sql, std::move(name)).first;
  }
  auto storage = std::make_shared<Storage>();
  storage->result = connection_.execute_prepared(statement->second, parameters);
  const auto* result = storage->result.get();
  const int row_count = PQntuples(result);
  const int column_count = PQnfields(result);
  Rows rows;
  storage->cells.reserve(static_cast<std::size_t>(row_count) * column_count);
  for (int row = 0; row < row_count; ++row) {
    rows.rows_.emplace_back(storage->cells.data() + storage->cells.size());
    for (int column = 0; column < column_count; ++column) {
      auto& cell = storage->cells.emplace_back();
      if (PQgetisnull(result, row, column) == 0)
        cell.emplace(PQgetvalue(result, row, column), PQgetlength(result, row, column));
    }
  }
  rows.storage_ = std::move(storage);
  return rows;
}

void Session::execute_script(const std::string& sql) { connection_.execute(sql); }

void Session::listen(const std::string& channel) {
  execute_script("LISTEN " + channel);
  is_listening_ = true;
}

void Session::run_transaction(const std::function<bool()>& body) {
  execute_script("BEGIN");
  is_in_transaction_ = true;
  try {
    if (!body()) return rollback();
  } catch (const DatabaseError& database_error) {
    // After any other failure the session is closed, which rolls back without waiting for the server.
    if (database_error.kind == DatabaseError::Kind::conflict) rollback();
    throw;
  }
  is_in_transaction_ = false;
  try {
    execute_script("COMMIT");
  } catch (const DatabaseError& database_error) {
    if (database_error.kind != DatabaseError::Kind::disconnected) throw;
    throw DatabaseError(DatabaseError::Kind::in_doubt,
                        "the connection broke during a commit, which may have happened");
  }
}

void Session::rollback() {
  execute_script("ROLLBACK");
  is_in_transaction_ = false;
}

}  // namespace waybill::db
