#pragma once

#include <mutex>

#include "db/sql/session.hpp"

namespace waybill::db {

// Opens the sessions of all pools of one node, and is their circuit breaker: while the server is unreachable,
// one caller at a time attempts to connect and the others fail immediately. Thread-safe.
class Connector : NonCopyable {
 public:
  explicit Connector(std::string connection_string) : connection_string_(std::move(connection_string)) {}

  // Throws DatabaseError.
  std::unique_ptr<Session> connect(std::optional<Duration> max_wait);
  void report_failure(const DatabaseError& database_error);
  // Idle sessions last used before this time are presumed dead, and are closed instead of reused.
  Time get_last_timeout_time() const;

 private:
  const std::string connection_string_;
  mutable std::mutex mutex_;
  // Set while the server is unreachable.
  std::optional<std::string> outage_message_;
  Time next_attempt_time_;
  Time last_timeout_time_;
};

}  // namespace waybill::db
