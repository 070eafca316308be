#include "db/sql/pool.hpp"

#include "db/sql/connector.hpp"
#include "db/sql/timeouts.hpp"

namespace waybill::db {

Status Pool::run_with_session(const std::function<void(Session&)>& callback) {
  constexpr int max_attempts = 4;
  auto session = WB_TRY(acquire_session());
  const Time retry_deadline = now() + timeouts::retry_window;
  Status status;
  for (int attempt = 1; attempt == 1 || (attempt <= max_attempts && now() < retry_deadline); ++attempt) {
    const bool is_reused = session != nullptr;
    try {
      if (!session) session = connector_->connect(max_wait_);
      callback(*session);
      status = {};
      break;
    } catch (const DatabaseError& database_error) {
      status = std::unexpected(database_error.to_error());
      connector_->report_failure(database_error);
      if (database_error.kind == DatabaseError::Kind::conflict) continue;
      session.reset();
      if (database_error.kind != DatabaseError::Kind::disconnected || !is_reused) break;
    } catch (const std::bad_alloc&) {
      status = make_transient_error(Code::unavailable, "the gateway is out of memory");
      session.reset();
      break;
    } catch (const std::exception& error) {
      status = fail(Code::internal, std::string("a stored record could not be handled: ") + error.what());
      break;
    }
  }
  release_session(std::move(session));
  return status;
}

Result<std::unique_ptr<Session>> Pool::acquire_session() {
  std::unique_lock lock(mutex_);
  if (!session_released_.wait_for(lock, timeouts::free_connection, [&] { return free_count_ > 0; })) {
    return make_transient_error(Code::unavailable,
                                "the database is not available: all connections to it were busy for " +
                                    format_duration(timeouts::free_connection));
  }
  --free_count_;
  const auto last_timeout_time = connector_->get_last_timeout_time();
  std::erase_if(idle_sessions_,
                [&](const IdleSession& idle_session) { return idle_session.idle_since < last_timeout_time; });
  if (idle_sessions_.empty()) return nullptr;
  auto session = std::move(idle_sessions_.back().session);
  idle_sessions_.pop_back();
  return session;
}

void Pool::release_session(std::unique_ptr<Session> session) {
  {
    const std::scoped_lock lock(mutex_);
    ++free_count_;
    if (session && session->is_idle()) idle_sessions_.push_back({std::move(session), now()});
  }
  session_released_.notify_one();
}

}  // namespace waybill::db
