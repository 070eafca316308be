#pragma once

#include <deque>

#include "db/commit/commit_batch.hpp"
#include "db/sql/pool.hpp"
#include "gateway/base/thread_pool.hpp"

namespace waybill::db {

// Group commit without a timer: requests queued while one commit runs form the next batch. Owns one
// connection and the thread that commits and invokes the callbacks. submit() is thread-safe.
class GroupCommitter : NonCopyable {
 public:
  GroupCommitter(std::shared_ptr<Connector> connector, const MessagingSettings& messaging);

  // Must be called before the first submit().
  void set_audit_key(const std::string& key) { mac_calculator_.emplace(key); }
  void submit(WriteRequest write_request);
  // Commits a test write, and fails if that does not succeed within timeouts::readiness.
  Status check_commit();
  void set_notification_callback(std::function<void(const CommitNotification&)> callback);
  void set_report_callback(std::function<void(const CommitReport&)> callback);

 private:
  Duration drain_queue();
  std::vector<WriteRequest> pop_batch();
  void commit(std::span<WriteRequest> batch);
  void fail_queued_requests(const Error& error);
  void log_availability(const Status& status);

  const MessagingSettings messaging_;
  Pool pool_;
  RoutingCache routing_cache_;
  std::optional<AuditMacCalculator> mac_calculator_;
  bool is_failing_ = false;
  std::mutex queue_mutex_;
  std::deque<WriteRequest> queue_;
  std::mutex callback_mutex_;
  std::function<void(const CommitNotification&)> notification_callback_;
  std::function<void(const CommitReport&)> report_callback_;
  PeriodicTask commit_task_{[this] { return drain_queue(); }};
};

}  // namespace waybill::db
