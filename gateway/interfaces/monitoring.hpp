#pragma once

#include <functional>

#include "gateway/model/conversation.hpp"

// The database interface that supplies metrics and alerts.
namespace waybill {

struct CommitReport {
  struct ConversationChange {
    Conversation conversation;
    bool was_opened = false;
    bool has_ended = false;
  };

  Time::duration duration{};
  std::vector<ConversationChange> conversation_changes;
  std::map<std::string, int> events_by_kind;
};

struct QueuedJobs {
  std::string queue_name;
  std::int64_t count = 0;
};

class MonitoringStore : public NonCopyable {
 public:
  // `observer` is called after each commit of this node, and must not block.
  virtual void set_commit_observer(std::function<void(const CommitReport&)> observer) = 0;
  // The non-empty queues, largest first.
  virtual Result<std::vector<QueuedJobs>> count_queued_jobs() = 0;

  // The first node to call acquires the lease `name`. No node can acquire it again before `expires_at`.
  virtual Result<bool> try_acquire_lease(const std::string& name, Time now, Time expires_at) = 0;
  virtual Status set_lease_expiry(const std::string& name, Time expires_at) = 0;
};

}  // namespace waybill
