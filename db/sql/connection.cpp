#include "db/sql/connection.hpp"

#include <libpq-fe.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "db/sql/timeouts.hpp"
#include "gateway/base/strings.hpp"

namespace waybill::db {
namespace {

using Keywords = std::vector<std::pair<std::string, std::string>>;

// The server's error message, without the following lines, which quote the statement or its data.
std::string get_first_line(const char* message) {
  return escape_unprintable(trim(split(message, '\n').front()));
}

// Only an error that the statement or its data cause is permanent. An admin can correct all others.
DatabaseError::Kind classify_sqlstate(std::string_view sqlstate) {
  constexpr std::array permanent_classes{"0A", "21", "22", "23", "42", "54", "P0", "XX"};
  const auto error_class = sqlstate.substr(0, 2);
  if (sqlstate.empty() || error_class == "08" || error_class == "57" || sqlstate == "25P03")
    return DatabaseError::Kind::disconnected;
  // unique_violation and lock_not_available
  if (error_class == "40" || sqlstate == "23505" || sqlstate == "55P03") return DatabaseError::Kind::conflict;
  const bool is_privilege_missing = sqlstate == "42501";
  return std::ranges::count(permanent_classes, error_class) > 0 && !is_privilege_missing
             ? DatabaseError::Kind::statement_error
             : DatabaseError::Kind::server_unavailable;
}

bool has_several_hosts(const std::string& connection_string) {
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> options(
      PQconninfoParse(connection_string.c_str(), nullptr), PQconninfoFree);
  for (const auto* option = options.get(); option != nullptr && option->keyword != nullptr; ++option) {
    const std::string_view keyword = option->keyword;
    if (keyword.starts_with("host") && option->val != nullptr && std::string_view(option->val).contains(','))
      return true;
  }
  return false;
}

// libpq uses the last value of a keyword. Precedence: `overrides`, then `connection_string`, then the
// defaults.
template <typename Function>
auto call_with_keywords(Function function, const std::string& connection_string, const Keywords& overrides) {
  Keywords merged_keywords{{"connect_timeout", std::to_string(timeouts::connect.count())},
                           {"keepalives_idle", "10"},
                           {"keepalives_interval", "5"},
                           {"tcp_user_timeout", "20000"}};
  if (has_several_hosts(connection_string))
    merged_keywords.emplace_back("target_session_attrs", "read-write");
  merged_keywords.emplace_back("dbname", connection_string);
  merged_keywords.insert(merged_keywords.end(), overrides.begin(), overrides.end());
  std::vector<const char*> keywords;
  std::vector<const char*> values;
  for (const auto& [keyword, value] : merged_keywords) {
    keywords.push_back(keyword.c_str());
    values.push_back(value.c_str());
  }
  keywords.push_back(nullptr);
  values.push_back(nullptr);
  return function(keywords.data(), values.data(), 1);
}

std::unique_ptr<PGconn, void (*)(PGconn*)> open_connection(const std::string& connection_string,
                                                           const Keywords& overrides) {
  const auto start_time = now();
  std::unique_ptr<PGconn, void (*)(PGconn*)> handle(
      call_with_keywords(PQconnectdbParams, connection_string, overrides), PQfinish);
  // By default libpq prints server notices to stderr, bypassing the log formatter.
  PQsetNoticeProcessor(handle.get(), [](void*, const char*) {}, nullptr);
  if (PQstatus(handle.get()) == CONNECTION_OK && PQsetnonblocking(handle.get(), 1) == 0) return handle;
  // libpq has no code for a timeout, and counts whole seconds.
  const bool timed_out = now() - start_time >= timeouts::connect - std::chrono::seconds(1);
  throw DatabaseError(timed_out ? DatabaseError::Kind::unreachable : DatabaseError::Kind::disconnected,
                      get_first_line(PQerrorMessage(handle.get())));
}

}  // namespace

Error DatabaseError::to_error() const {
  if (kind == Kind::statement_error)
    return {Code::internal, std::string("the database refused a statement: ") + what()};
  return {Code::unavailable, std::string("the database is not available: ") + what(), true};
}

Connection::Connection(std::string connection_string, std::optional<Duration> max_wait)
    : connection_string_(std::move(connection_string)),
      max_wait_(max_wait),
      handle_(open_connection(connection_string_, {})) {
  backend_pid_ = query_backend_pid();
}

Connection::Connection(const Connection& probed_connection, Duration max_wait)
    : max_wait_(max_wait),
      handle_(open_connection(probed_connection.connection_string_, probed_connection.get_server_address())) {
}

QueryResult Connection::execute(const std::string& sql) {
  return receive_result(PQsendQuery(handle_.get(), sql.c_str()));
}

void Connection::prepare(const std::string& name, const std::string& sql) {
  receive_result(PQsendPrepare(handle_.get(), name.c_str(), sql.c_str(), 0, nullptr));
}

QueryResult Connection::execute_prepared(const std::string& name,
                                         const std::vector<std::string>& parameters) {
  std::vector<const char*> values;
  std::vector<int> lengths;
  for (const auto& parameter : parameters) {
    values.push_back(parameter.data());
    lengths.push_back(static_cast<int>(parameter.size()));
  }
  const std::vector<int> binary_formats(parameters.size(), 1);
  return receive_result(PQsendQueryPrepared(handle_.get(), name.c_str(), static_cast<int>(values.size()),
                                            values.data(), lengths.data(), binary_formats.data(), 0));
}

std::vector<std::string> Connection::wait_for_notifications(Duration timeout) {
  std::vector<std::string> payloads;
  const auto collect_payloads = [&] {
    while (
        const std::unique_ptr<PGnotify, void (*)(void*)> notification{PQnotifies(handle_.get()), PQfreemem})
      payloads.emplace_back(notification->extra);
  };
  // Some may have arrived with the result of a statement.
  collect_payloads();
  if (payloads.empty() && wait_for_socket(false, timeout)) collect_payloads();
  return payloads;
}

std::string Connection::query_backend_pid() {
  return PQgetvalue(execute("SELECT pg_backend_pid()").get(), 0, 0);
}

bool Connection::is_pooled() const { return std::to_string(PQbackendPID(handle_.get())) != backend_pid_; }

Keywords Connection::get_server_address() const {
  return {{"host", PQhost(handle_.get())},
          {"hostaddr", PQhostaddr(handle_.get())},
          {"port", PQport(handle_.get())}};
}

QueryResult Connection::receive_result(int send_status) {
  if (send_status != 1) throw_disconnected();
  const auto start_time = now();
  for (int flush_status = PQflush(handle_.get()); flush_status != 0; flush_status = PQflush(handle_.get())) {
    if (flush_status < 0) throw_disconnected();
    wait_for_server(true, start_time);
  }
  QueryResult last_result;
  QueryResult first_error;
  while (PQstatus(handle_.get()) == CONNECTION_OK) {
    while (PQisBusy(handle_.get()) != 0) wait_for_server(false, start_time);
    QueryResult next_result(PQgetResult(handle_.get()), PQclear);
    if (!next_result) break;
    if (!first_error && PQresultStatus(next_result.get()) == PGRES_FATAL_ERROR) first_error = next_result;
    last_result = std::move(next_result);
  }
  if (PQstatus(handle_.get()) != CONNECTION_OK) throw_disconnected();
  if (!first_error) return last_result;
  const char* sqlstate = PQresultErrorField(first_error.get(), PG_DIAG_SQLSTATE);
  throw DatabaseError(classify_sqlstate(sqlstate != nullptr ? sqlstate : ""),
                      get_first_line(PQresultErrorMessage(first_error.get())));
}

// Returns false on a timeout. Reads whatever has arrived.
bool Connection::wait_for_socket(bool for_writing, Duration timeout) {
  pollfd socket{PQsocket(handle_.get()), static_cast<short>(for_writing ? POLLIN | POLLOUT : POLLIN), 0};
  if (socket.fd < 0) throw_disconnected();
  const int ready_count = ::poll(&socket, 1, static_cast<int>(std::max(timeout, Duration::zero()).count()));
  if (ready_count == 0) return false;
  if ((ready_count < 0 && errno != EINTR) || PQconsumeInput(handle_.get()) != 1) throw_disconnected();
  return true;
}

void Connection::wait_for_server(bool for_writing, Time start_time) {
  while (true) {
    const auto remaining =
        max_wait_ ? std::chrono::ceil<Duration>(start_time + *max_wait_ - now()) : Duration::max();
    if (wait_for_socket(for_writing, std::min<Duration>(remaining, timeouts::idle_before_probe))) return;
    if (max_wait_ && remaining <= timeouts::idle_before_probe)
      throw DatabaseError(DatabaseError::Kind::timeout,
                          "a statement did not finish within " + format_duration(*max_wait_));
    if (!backend_pid_.empty() && is_backend_active()) continue;
    // The statement may have finished during the probe.
    if (wait_for_socket(for_writing, timeouts::response_in_transit)) return;
    throw DatabaseError(DatabaseError::Kind::timeout, "the connection was silent for " +
                                                          format_duration(timeouts::idle_before_probe) +
                                                          ", and the server is not executing its statement");
  }
}

bool Connection::is_backend_active() const {
  try {
    Connection probe(*this, timeouts::probe);
    return PQntuples(probe
                         .execute("SELECT FROM pg_stat_activity WHERE state NOT LIKE 'idle%' AND pid = " +
                                  backend_pid_)
                         .get()) > 0;
  } catch (const DatabaseError& database_error) {
    if (database_error.kind == DatabaseError::Kind::timeout ||
        database_error.kind == DatabaseError::Kind::unreachable)
      throw DatabaseError(DatabaseError::Kind::unreachable,
                          "the server responds neither to a statement nor to a new connection");
    // A server at its connection limit rejects the probe, but is running.
    return call_with_keywords(PQpingParams, connection_string_, get_server_address()) == PQPING_OK;
  }
}

void Connection::throw_disconnected() const {
  throw DatabaseError(DatabaseError::Kind::disconnected, get_first_line(PQerrorMessage(handle_.get())));
}

}  // namespace waybill::db
