#pragma once

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "gateway/base/stream.hpp"
#include "gateway/base/time.hpp"

struct pg_conn;
struct pg_result;

// Wrapper around libpq. Errors are DatabaseError exceptions inside db, and Result values outside it.
namespace waybill::db {

class DatabaseError : public std::runtime_error {
 public:
  enum class Kind {
    // The connection was lost, and nothing was committed.
    disconnected,
    // The server did not respond in time. A statement outside a transaction may have been committed.
    timeout,
    // No server completed a new connection in time.
    unreachable,
    // The connection was lost during COMMIT, so the outcome is unknown.
    in_doubt,
    // The transaction conflicted with another one and can be retried.
    conflict,
    // A server-side condition that an administrator can correct, such as no disk space, memory or privilege.
    server_unavailable,
    // Permanent: caused by the statement or its data.
    statement_error,
  };

  DatabaseError(Kind error_kind, const std::string& message)
      : std::runtime_error(message), kind(error_kind) {}
  Error to_error() const;

  Kind kind;
};

using QueryResult = std::shared_ptr<pg_result>;

// One libpq connection with stall detection. Not thread-safe. It must be destroyed after a DatabaseError of
// any kind other than conflict, server_unavailable or statement_error.
//
// A slow statement and a frozen server are indistinguishable on the socket. After timeouts::idle_before_probe
// without data, a second connection checks whether the server is still executing the statement.
class Connection : NonCopyable {
 public:
  // `max_wait` bounds a statement even while the server reports that it is executing it.
  Connection(std::string connection_string, std::optional<Duration> max_wait);

  // Any number of statements without parameters. Returns the last one's result.
  QueryResult execute(const std::string& sql);
  void prepare(const std::string& name, const std::string& sql);
  // The parameters are in binary format.
  QueryResult execute_prepared(const std::string& name, const std::vector<std::string>& parameters);
  // Returns the received NOTIFY payloads. Blocks for up to `timeout` only if there are none.
  std::vector<std::string> wait_for_notifications(Duration timeout);

  // The server process that executes this connection's statements now.
  std::string query_backend_pid();
  // True if the handshake reported a process id other than the backend's, as connection poolers do.
  bool is_pooled() const;
  // The libpq keywords that identify the connected server among the hosts of the connection string.
  std::vector<std::pair<std::string, std::string>> get_server_address() const;

 private:
  using Handle = std::unique_ptr<pg_conn, void (*)(pg_conn*)>;

  Connection(const Connection& probed_connection, Duration max_wait);
  QueryResult receive_result(int send_status);
  bool wait_for_socket(bool for_writing, Duration timeout);
  void wait_for_server(bool for_writing, Time start_time);
  bool is_backend_active() const;
  [[noreturn]] void throw_disconnected() const;

  const std::string connection_string_;
  const std::optional<Duration> max_wait_;
  Handle handle_;
  // Empty while it is being queried, and on a probe.
  std::string backend_pid_;
};

}  // namespace waybill::db
