#pragma once

#include <optional>
#include <set>

#include "gateway/base/enum_names.hpp"
#include "gateway/base/id.hpp"
#include "gateway/base/stream.hpp"
#include "gateway/base/time.hpp"

// The database interface for membership and notifications among the nodes that share a database.
namespace waybill {

enum class NodeState { joining, active, draining, lost };
constexpr auto get_enum_names(NodeState) { return std::array{"joining", "active", "draining", "lost"}; }

// One node process, from its start to its exit.
struct ClusterMember {
  Id id;
  // The node's host name and private port.
  std::string name;
  std::string version;
  NodeState state = NodeState::joining;
  // The revision of the trading configuration that the node has loaded.
  std::int64_t revision = 0;
  // The cluster-wide singleton roles for which this node is a candidate.
  std::set<std::string> leader_roles;
  // The last joining node whose marker file this node looked up in its payload store, and whether the file
  // existed.
  Id checked_node_id;
  bool found_marker_file = false;
  Time started_at;
  Time last_heartbeat_at;
  // The node's timer clock at the time when the members were read.
  Time timer_time;

  bool operator==(const ClusterMember&) const = default;
};

// Changes that other nodes should process immediately. A notification may be lost, so each change is also
// found by polling.
struct ClusterNotification {
  std::set<std::int64_t> listeners;
  std::set<std::int64_t> removed_listeners;
  std::set<Id> conversations;
  // There were too many ids to list, so receivers must check everything.
  bool has_overflowed = false;
  // A member has changed. This flag is also delivered to the sender.
  bool membership_changed = false;

  bool operator==(const ClusterNotification&) const = default;
};

struct InstallationRecord {
  // prefix.installation
  std::string subject_prefix;
  Id store_id;
};

class ClusterStore : public NonCopyable {
 public:
  // Runs `action` under a cluster-wide lock.
  virtual Status run_exclusively(const std::function<Status()>& action) = 0;
  // Returns nullopt before the first node has joined.
  virtual Result<std::optional<InstallationRecord>> load_installation() = 0;
  virtual Status save_installation(const InstallationRecord& record) = 0;
  // The ids of the few oldest and newest blobs in the payload store.
  virtual Result<std::vector<Id>> sample_stored_blobs() = 0;

  // Oldest member first.
  virtual Result<std::vector<ClusterMember>> list_members() = 0;
  virtual Status send_notification(const ClusterNotification& notification) = 0;
  virtual Status remove_member(Id node) = 0;

  // For a single thread. A node is alive while it keeps calling send_heartbeat(), which returns the members.
  virtual Result<std::vector<ClusterMember>> send_heartbeat(const ClusterMember& self) = 0;
  // Returns at the first notification, merged with all that arrived with it.
  virtual Result<ClusterNotification> wait_for_notification(Duration timeout) = 0;
};

}  // namespace waybill
