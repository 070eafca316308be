#pragma once

#include "db/commit/routing_cache.hpp"
#include "gateway/interfaces/listeners.hpp"
#include "gateway/model/settings.hpp"

namespace waybill::db {

// Wraps an UPDATE or DELETE of `deliveries d` in a statement whose rows read_delivery_updates() parses.
std::string build_delivery_update_sql(const std::string& statement);
std::vector<DeliveryUpdate> read_delivery_updates(const Rows& rows, DeliveryUpdate::Outcome outcome);

// Accumulates one transaction's changes to listener backlogs. Lives for that transaction, on one thread.
class DeliveryWrites {
 public:
  DeliveryWrites(Session& session, RoutingCache& routing_cache, const MessagingSettings& messaging)
      : session_(session), routing_cache_(routing_cache), messaging_(messaging) {}

  void publish(Id conversation, Message message);
  void update_counters(const DeliveryUpdate& update);
  void withdraw(Id conversation);
  // Returns the listeners that have new deliveries or freed capacity.
  std::vector<std::int64_t> write();

 private:
  struct PendingMessage {
    Id conversation;
    Message message;
  };
  struct PendingDelivery {
    std::int64_t listener;
    // Relative to this transaction until write() has allocated the listener's sequence numbers.
    std::int64_t sequence;
    Id message;
    Id conversation;
    bool is_tracked;
    std::optional<Time> expires_at;
  };
  struct ListenerCounterDelta {
    std::int64_t added_count = 0;
    std::int64_t backlog_count = 0;
    std::int64_t parked_count = 0;
    std::int64_t lost_count = 0;
  };

  std::map<std::int64_t, std::int64_t> update_listeners();
  void insert_messages();

  Session& session_;
  RoutingCache& routing_cache_;
  const MessagingSettings& messaging_;
  const Time now_ = now();
  std::vector<PendingMessage> pending_messages_;
  std::vector<PendingDelivery> pending_deliveries_;
  std::map<std::int64_t, ListenerCounterDelta> counter_deltas_;
};

}  // namespace waybill::db
