#pragma once

#include <vector>

#include "gateway/interfaces/cluster.hpp"

namespace waybill::engine {

// Synchronizes this node's timer clock with that of the oldest active node, since all nodes compare the same
// stored leases and due times with their own clocks. Used only by the heartbeat thread.
class ClockFollower {
 public:
  // The step to apply after a heartbeat that returned `members`; nearly always zero.
  Time::duration get_adjustment(const std::vector<ClusterMember>& members, Id self_id);

 private:
  Time::duration last_offset_{};
  int agreeing_count_ = 0;
};

}  // namespace waybill::engine
