#pragma once

#include <condition_variable>
#include <mutex>

#include "db/sql/session.hpp"

namespace waybill::db {

class Connector;

// A connection pool that opens sessions on demand and converts exceptions to Result values. Thread-safe.
class Pool : NonCopyable {
 public:
  // `max_wait` bounds each statement; see Connection.
  Pool(std::shared_ptr<Connector> connector, std::size_t max_sessions, std::optional<Duration> max_wait)
      : connector_(std::move(connector)), max_wait_(max_wait), free_count_(max_sessions) {}

  // `callback` returns a Result. It is retried after a transaction conflict, or if a reused connection is
  // dead.
  template <typename Callback>
  std::invoke_result_t<Callback, Session&> call_with_session(Callback callback) {
    std::invoke_result_t<Callback, Session&> result = fail(Code::internal, "");
    WB_TRY(run_with_session([&](Session& session) { result = callback(session); }));
    return result;
  }

  // Like call_with_session(), in a transaction that commits unless `callback` returns an error.
  template <typename Callback>
  std::invoke_result_t<Callback, Session&> run_transaction(Callback callback) {
    return call_with_session([&](Session& session) {
      std::invoke_result_t<Callback, Session&> result = fail(Code::internal, "");
      session.run_transaction([&] { return (result = callback(session)).has_value(); });
      return result;
    });
  }

  // Executes one statement and applies `read_row` to each result row.
  template <typename RowReader, typename... Values>
  auto select(RowReader read_row, const std::string& sql, const Values&... values) {
    using SelectResult = Result<std::vector<std::invoke_result_t<RowReader, Row&>>>;
    return call_with_session(
        [&](Session& session) -> SelectResult { return session.execute(sql, values...).map(read_row); });
  }

  // Like call_with_session(), for a `callback` that returns nothing.
  Status run_with_session(const std::function<void(Session&)>& callback);

 private:
  struct IdleSession {
    std::unique_ptr<Session> session;
    Time idle_since;
  };

  // Returns null if there is no idle session, in which case the caller opens one.
  Result<std::unique_ptr<Session>> acquire_session();
  void release_session(std::unique_ptr<Session> session);

  const std::shared_ptr<Connector> connector_;
  const std::optional<Duration> max_wait_;
  std::mutex mutex_;
  std::condition_variable session_released_;
  std::size_t free_count_;
  std::vector<IdleSession> idle_sessions_;
};

}  // namespace waybill::db
