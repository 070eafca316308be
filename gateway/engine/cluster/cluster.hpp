#pragma once

#include <atomic>

#include "gateway/base/thread_pool.hpp"
#include "gateway/engine/cluster/clock_follower.hpp"
#include "gateway/interfaces/cluster.hpp"
#include "gateway/interfaces/payload_store.hpp"

namespace waybill {
struct CommitNotification;
}

namespace waybill::engine {

// This node's cluster membership: its heartbeat, its view of the other nodes, and notifications between them.
// Exactly-once processing does not depend on it, but on the database's keys and leases. Thread-safe; owns its
// threads.
class Cluster : NonCopyable {
 public:
  // Registers this node as joining. The other nodes then look for its marker file in their payload stores.
  Cluster(ClusterStore& cluster_store, PayloadStore& store, ClusterMember self);
  // Removes this node from the members.
  ~Cluster() override;

  static std::string get_marker_file_name(Id node) { return "node-" + node.text(); }

  Id get_node_id() const { return node_id_; }
  void set_state(NodeState state);
  Status check_not_draining() const;
  // False from before another node becomes active until shortly after the last one has left.
  bool is_single_node() const { return is_single_node_; }
  // Queries the database.
  Result<std::vector<ClusterMember>> list_members() const { return cluster_store_.list_members(); }
  // Waits up to `timeout` until `predicate` is true for each other active or draining node. Returns those for
  // which it is false.
  Result<std::vector<ClusterMember>> wait_for_peers(
      const std::function<bool(const ClusterMember&)>& predicate, Duration timeout);

  // Waits until this node's state is visible to the other nodes.
  Status wait_for_heartbeat();

  // The oldest candidate for `role` is its leader. Briefly after a change, two nodes may both be leaders.
  void set_leader_candidacy(const std::string& role, bool is_candidate);
  bool is_leader(const std::string& role) const;

  // These never block, and do nothing on a single node.
  void notify_commit(const CommitNotification& commit);
  void notify_listener_removed(std::int64_t listener);
  // Handlers must not block. A replaced handler is not running once the setter returns.
  void set_notification_handler(std::function<void(const ClusterNotification&)> handler);
  void set_newer_revision_handler(std::function<void()> handler);
  void set_revision(std::int64_t revision);

 private:
  void update_self(const std::function<void(ClusterMember&)>& edit);
  Duration receive_notifications();
  Status send_heartbeat();
  void check_marker_file(Id joining_node_id);
  Duration send_notifications();

  ClusterStore& cluster_store_;
  PayloadStore& payload_store_;
  const Id node_id_;
  std::atomic<bool> is_single_node_ = true;
  std::atomic<bool> is_draining_ = false;
  std::atomic<bool> is_leaving_ = false;

  mutable std::mutex mutex_;
  std::condition_variable members_updated_;
  ClusterMember self_;
  // As of the last heartbeat.
  std::optional<Result<std::vector<ClusterMember>>> members_;
  ClusterMember published_self_;
  ClusterNotification pending_notification_;

  std::mutex handler_mutex_;
  std::function<void(const ClusterNotification&)> notification_handler_;
  std::function<void()> newer_revision_handler_;

  // Accessed only by the receive thread.
  Time next_heartbeat_at_;
  Time assume_peers_until_;
  ClockFollower clock_follower_;
  std::atomic<bool> is_checking_marker_ = false;

  ThreadPool marker_check_pool_{1};
  PeriodicTask send_task_{[this] { return send_notifications(); }};
  std::optional<PeriodicTask> receive_task_;
};

}  // namespace waybill::engine
