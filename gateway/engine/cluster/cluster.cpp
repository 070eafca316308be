#include "gateway/engine/cluster/cluster.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <ranges>

#include "gateway/interfaces/conversation_store.hpp"

namespace waybill::engine {
namespace {

using namespace std::chrono_literals;

constexpr Duration node_heartbeat_interval = 1s;
// After a database restart, the other nodes need time to send their next heartbeat.
constexpr Duration peer_grace_period = 3s;
// Under load, this coalesces many commits into one notification.
constexpr Duration min_notification_interval = 5ms;
// More would not fit in a notification.
constexpr std::size_t max_notification_ids = 200;

bool is_serving_member(const ClusterMember& member) {
  return member.state == NodeState::active || member.state == NodeState::draining;
}

void log_changes(const std::vector<ClusterMember>& before, const std::vector<ClusterMember>& after, Id self) {
  for (const auto& member : after) {
    const auto previous = std::ranges::find(before, member.id, &ClusterMember::id);
    const auto previous_state = previous == before.end() ? NodeState::lost : previous->state;
    if (member.id == self || member.state == previous_state) continue;
    spdlog::log(member.state == NodeState::lost ? spdlog::level::warn : spdlog::level::info,
                "the node {} is {}", escape_unprintable(member.name), to_string(member.state));
  }
}

}  // namespace

Cluster::Cluster(ClusterStore& cluster_store, PayloadStore& store, ClusterMember self)
    : cluster_store_(cluster_store), payload_store_(store), node_id_(self.id), self_(std::move(self)) {
  receive_task_.emplace([this] { return receive_notifications(); });
}

Cluster::~Cluster() {
  is_leaving_ = true;
  // The first notification wakes this node's receive thread.
  const bool is_reachable = cluster_store_.send_notification({.membership_changed = true}).has_value();
  receive_task_.reset();
  marker_check_pool_.drain();
  if (is_reachable && cluster_store_.remove_member(node_id_))
    std::ignore = cluster_store_.send_notification({.membership_changed = true});
}

// This node's receive thread gets `membership_changed`, writes the change, and then notifies the other nodes
// again.
void Cluster::update_self(const std::function<void(ClusterMember&)>& edit) {
  {
    const std::scoped_lock lock(mutex_);
    const auto before = self_;
    edit(self_);
    if (self_ == before) return;
    pending_notification_.membership_changed = true;
  }
  send_task_.wake();
}

void Cluster::set_state(NodeState state) {
  is_draining_ = state == NodeState::draining;
  update_self([&](ClusterMember& self) { self.state = state; });
}

Status Cluster::check_not_draining() const {
  if (is_draining_)
    return make_transient_error(Code::unavailable, "this node is stopping; try again, or at another node");
  return {};
}

void Cluster::set_revision(std::int64_t revision) {
  update_self([&](ClusterMember& self) { self.revision = revision; });
}

void Cluster::set_leader_candidacy(const std::string& role, bool is_candidate) {
  update_self([&](ClusterMember& self) {
    if (is_candidate) self.leader_roles.insert(role);
    if (!is_candidate) self.leader_roles.erase(role);
  });
}

bool Cluster::is_leader(const std::string& role) const {
  if (is_single_node_) return true;
  const std::scoped_lock lock(mutex_);
  if (!members_ || !*members_) return true;
  for (const auto& member : **members_) {
    if (member.id == node_id_ && !is_draining_) return true;
    if (member.id != node_id_ && member.state == NodeState::active && member.leader_roles.contains(role))
      return false;
  }
  return true;
}

Result<std::vector<ClusterMember>> Cluster::wait_for_peers(
    const std::function<bool(const ClusterMember&)>& predicate, Duration timeout) {
  std::unique_lock lock(mutex_);
  members_updated_.wait(lock, [&] { return members_.has_value(); });
  const auto is_lagging = [&](const ClusterMember& member) {
    return member.id != node_id_ && is_serving_member(member) && !predicate(member);
  };
  members_updated_.wait_for(lock, timeout,
                            [&] { return !*members_ || std::ranges::none_of(**members_, is_lagging); });
  auto lagging = WB_TRY(*members_);
  std::erase_if(lagging, std::not_fn(is_lagging));
  return lagging;
}

Status Cluster::wait_for_heartbeat() {
  std::unique_lock lock(mutex_);
  members_updated_.wait(lock,
                        [&] { return members_ && (!*members_ || published_self_.state == self_.state); });
  WB_TRY(*members_);
  return {};
}

void Cluster::notify_commit(const CommitNotification& commit) {
  if (is_single_node_ || (commit.listeners.empty() && commit.conversations.empty())) return;
  {
    const std::scoped_lock lock(mutex_);
    const auto pending_id_count =
        pending_notification_.listeners.size() + pending_notification_.conversations.size();
    if (pending_id_count + commit.listeners.size() + commit.conversations.size() > max_notification_ids)
      pending_notification_.has_overflowed = true;
    if (!pending_notification_.has_overflowed) {
      pending_notification_.listeners.insert(commit.listeners.begin(), commit.listeners.end());
      pending_notification_.conversations.insert(commit.conversations.begin(), commit.conversations.end());
    }
  }
  send_task_.wake();
}

void Cluster::notify_listener_removed(std::int64_t listener) {
  if (is_single_node_) return;
  {
    const std::scoped_lock lock(mutex_);
    pending_notification_.removed_listeners.insert(listener);
  }
  send_task_.wake();
}

// Not within the commit, since NOTIFY takes a lock that all databases of the server share.
Duration Cluster::send_notifications() {
  std::unique_lock lock(mutex_);
  const auto notification = std::exchange(pending_notification_, {});
  lock.unlock();
  if (notification != ClusterNotification() && cluster_store_.send_notification(notification))
    std::this_thread::sleep_for(min_notification_interval);
  return 1h;
}

void Cluster::set_notification_handler(std::function<void(const ClusterNotification&)> handler) {
  const std::scoped_lock lock(handler_mutex_);
  notification_handler_ = std::move(handler);
}

void Cluster::set_newer_revision_handler(std::function<void()> handler) {
  const std::scoped_lock lock(handler_mutex_);
  newer_revision_handler_ = std::move(handler);
}

// DeadlineSweeper logs database outages.
Duration Cluster::receive_notifications() {
  constexpr Duration retry_delay = 250ms;
  if (is_leaving_ || (now() >= next_heartbeat_at_ && !send_heartbeat())) return retry_delay;
  const auto notification = cluster_store_.wait_for_notification(std::clamp(
      std::chrono::ceil<Duration>(next_heartbeat_at_ - now()), Duration(1), node_heartbeat_interval));
  if (!notification || notification->membership_changed) next_heartbeat_at_ = Time();
  const std::scoped_lock lock(handler_mutex_);
  if (notification && notification_handler_) notification_handler_(*notification);
  return Duration::zero();
}

Status Cluster::send_heartbeat() {
  std::unique_lock lock(mutex_);
  const auto self = self_;
  lock.unlock();
  auto latest_members = cluster_store_.send_heartbeat(self);
  lock.lock();
  const auto before = std::exchange(members_, latest_members);
  members_updated_.notify_all();
  const auto is_live_peer = [&](const ClusterMember& member) {
    return member.id != node_id_ && member.state != NodeState::lost;
  };
  if (latest_members ? std::ranges::any_of(*latest_members, is_live_peer) : !is_single_node_)
    assume_peers_until_ = now() + peer_grace_period;
  is_single_node_ = now() >= assume_peers_until_;
  if (!latest_members) return std::unexpected(latest_members.error());
  adjust_timer_clock(clock_follower_.get_adjustment(*latest_members, node_id_));
  next_heartbeat_at_ = now() + node_heartbeat_interval;
  if (std::exchange(published_self_, self) != self && !is_single_node_) {
    pending_notification_.membership_changed = true;
    send_task_.wake();
  }
  lock.unlock();

  if (before && *before) log_changes(**before, *latest_members, node_id_);
  for (const auto& other : *latest_members | std::views::filter(is_live_peer)) {
    if (other.state == NodeState::joining && other.id != self.checked_node_id) check_marker_file(other.id);
    const std::scoped_lock handler_lock(handler_mutex_);
    if (other.revision > self.revision && newer_revision_handler_) newer_revision_handler_();
  }
  return {};
}

// Runs on a separate thread, so that a blocked payload store cannot stop the heartbeat.
void Cluster::check_marker_file(Id joining_node_id) {
  if (is_checking_marker_.exchange(true)) return;
  marker_check_pool_.post([this, joining_node_id] {
    if (const auto marker_content = payload_store_.read_marker_file(get_marker_file_name(joining_node_id))) {
      update_self([&](ClusterMember& self) {
        self.checked_node_id = joining_node_id;
        self.found_marker_file = marker_content->has_value();
      });
    }
    is_checking_marker_ = false;
  });
}

}  // namespace waybill::engine
