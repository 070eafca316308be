#include "db/sql/connector.hpp"

#include "db/sql/timeouts.hpp"

namespace waybill::db {

std::unique_ptr<Session> Connector::connect(std::optional<Duration> max_wait) {
  std::unique_lock lock(mutex_);
  if (outage_message_) {
    if (now() < next_attempt_time_) throw DatabaseError(DatabaseError::Kind::disconnected, *outage_message_);
    next_attempt_time_ = now() + timeouts::connect + timeouts::fail_fast;
  }
  lock.unlock();
  auto session = std::make_unique<Session>(connection_string_, max_wait);
  lock.lock();
  outage_message_.reset();
  return session;
}

void Connector::report_failure(const DatabaseError& database_error) {
  if (database_error.kind != DatabaseError::Kind::timeout &&
      database_error.kind != DatabaseError::Kind::unreachable)
    return;
  const std::scoped_lock lock(mutex_);
  last_timeout_time_ = now();
  if (database_error.kind != DatabaseError::Kind::unreachable) return;
  outage_message_ = database_error.what();
  next_attempt_time_ = now() + timeouts::fail_fast;
}

Time Connector::get_last_timeout_time() const {
  const std::scoped_lock lock(mutex_);
  return last_timeout_time_;
}

}  // namespace waybill::db
