#pragma once

#include <set>
#include <unordered_map>

#include "db/sql/session.hpp"
#include "gateway/model/effects.hpp"
#include "gateway/model/subject.hpp"

namespace waybill::db {

// This node's cache of listener subscriptions and congestion state. Used only by the GroupCommitter's thread.
class RoutingCache final : public RoutingSnapshot {
 public:
  struct Target {
    std::int64_t listener = 0;
    ListenerKind kind = ListenerKind::certified;
  };

  // Updates the cache, and takes a lock that keeps it valid until the transaction ends.
  void refresh(Session& session);
  // Call after a rollback, which may have undone the insertion of a listener by this cache.
  void clear();

  std::vector<Target> find_targets(Session& session, const Message& message);
  SubscriberCounts count_subscribers(std::string_view subject) const override;
  bool is_queue_congested(std::string_view queue_name) const override {
    return congested_queues_.contains(queue_name);
  }

 private:
  std::int64_t get_or_create_unclaimed_listener(Session& session, const std::string& subject);

  std::int64_t epoch_ = 0;
  std::int64_t last_listener_id_ = 0;
  SubjectIndex subject_index_;
  std::unordered_map<std::int64_t, ListenerKind> listener_kinds_;
  std::unordered_map<std::string, std::int64_t> unclaimed_listener_ids_;
  std::unordered_map<std::int64_t, std::string> congested_listeners_;
  std::set<std::string, std::less<>> congested_queues_;
};

}  // namespace waybill::db
