#include "gateway/engine/cluster/clock_follower.hpp"

#include <algorithm>
#include <utility>

namespace waybill::engine {

Time::duration ClockFollower::get_adjustment(const std::vector<ClusterMember>& members, Id self_id) {
  constexpr std::chrono::seconds tolerance{1};
  // A delayed heartbeat, or a step of the database's clock, falsifies one or two measurements.
  constexpr int required_count = 4;
  const auto self = std::ranges::find(members, self_id, &ClusterMember::id);
  const auto leader = std::ranges::find(members, NodeState::active, &ClusterMember::state);
  if (self == members.end() || leader == members.end()) return {};

  const auto offset = leader->timer_time - self->timer_time;
  const auto change = offset - std::exchange(last_offset_, offset);
  agreeing_count_ = std::chrono::abs(change) < tolerance ? agreeing_count_ + 1 : 1;
  // A joining node must adjust its clock before it becomes active.
  const bool is_confirmed = agreeing_count_ >= required_count || self->state == NodeState::joining;
  if (!is_confirmed) return {};
  agreeing_count_ = 0;
  return std::chrono::abs(offset) < tolerance ? Time::duration() : offset;
}

}  // namespace waybill::engine
