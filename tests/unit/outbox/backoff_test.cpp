#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <map>

#include "gateway/engine/cluster/clock_follower.hpp"
#include "gateway/engine/destination_backoff.hpp"

namespace waybill::engine {
namespace {

using namespace std::chrono_literals;

// A queue that is driven by a DestinationBackoff alone, on a simulated clock.
struct SimulatedQueue {
  static constexpr RetryPolicy retry{10s, 15min, 24h};

  // Fails the first attempt of one job after another until the backoff becomes active.
  explicit SimulatedQueue(int job_count) {
    for (int index = 0; index < job_count; ++index) add_job();
    for (auto job = attempt_counts.begin(); !backoff.is_active(); ++job) fail_job(job->first);
  }

  Time add_job() {
    time += 1ms;
    attempt_counts[time] = 0;
    backoff.handle_new_job();
    return time;
  }

  void fail_job(Time job) {
    ++attempt_counts[job];
    backoff.handle_failure({job, job, retry}, time);
    if (time >= job + retry.max_retry_duration) attempt_counts.erase(job);
  }

  // Fails every probe until `end`.
  void run_until(Time end) {
    while (time < end && backoff.is_active()) {
      const auto cursor = backoff.get_probe_cursor(time);
      const auto job = cursor ? attempt_counts.upper_bound(*cursor) : attempt_counts.end();
      if (job != attempt_counts.end()) fail_job(job->first);
      if (cursor && job == attempt_counts.end()) backoff.handle_no_job(time);
      time += cursor ? 1ms : 5s;
    }
  }

  Time time{1000h};
  std::map<Time, int> attempt_counts;
  DestinationBackoff backoff;
};

RC_GTEST_PROP(DestinationBackoff, TriesEachJobButAddsOnlyTwoAttemptsPerCycle, ()) {
  const int job_count = *rc::gen::inRange(3, 300);
  SimulatedQueue queue(job_count);
  queue.run_until(queue.time + 1h);
  int total_count = 0;
  for (const auto& [job, attempt_count] : queue.attempt_counts) {
    RC_ASSERT(attempt_count >= 1);
    total_count += attempt_count;
  }
  // Doubling from 10 s to 15 min fits ten backoff cycles into the hour.
  const int cycle_count = queue.attempt_counts.begin()->second - 1;
  RC_ASSERT(cycle_count >= 8 && cycle_count <= 12);
  RC_ASSERT(total_count <= job_count + 2 * cycle_count);
}

RC_GTEST_PROP(DestinationBackoff, TriesNewJobPromptlyRegardlessOfBackoff, ()) {
  SimulatedQueue queue(*rc::gen::inRange(3, 30));
  queue.run_until(queue.time + std::chrono::seconds(*rc::gen::inRange(0, 4000)));
  const auto job = queue.add_job();
  queue.run_until(queue.time + 20s);
  RC_ASSERT(queue.attempt_counts.at(job) >= 1);
}

TEST(DestinationBackoff, ExpiresEachJobAtItsOwnDeadline) {
  SimulatedQueue queue(100);
  const auto expires_at = queue.time + SimulatedQueue::retry.max_retry_duration;
  queue.run_until(expires_at - 1min);
  EXPECT_EQ(queue.attempt_counts.size(), 100U);
  queue.run_until(expires_at + 1min);
  EXPECT_TRUE(queue.attempt_counts.empty());
}

TEST(DestinationBackoff, OnlyASuccessfulRetryProvesRecovery) {
  EXPECT_TRUE(SimulatedQueue(3).backoff.handle_success(true));
  EXPECT_FALSE(SimulatedQueue(3).backoff.handle_success(false));
}

TEST(ClockFollower, AppliesOffsetImmediatelyWhenJoiningAndOtherwiseAfterConfirmation) {
  const auto self = Id::make();
  const auto make_members = [&](Time::duration offset, NodeState state) {
    return std::vector<ClusterMember>{
        {.id = Id::make(), .state = NodeState::active, .timer_time = Time(1h + offset)},
        {.id = self, .state = state, .timer_time = Time(1h)}};
  };
  EXPECT_EQ(ClockFollower().get_adjustment(make_members(45s, NodeState::joining), self), 45s);

  ClockFollower follower;
  for (const auto offset : {0s, -11s, 0s, 45s, 45s, 45s})
    EXPECT_EQ(follower.get_adjustment(make_members(offset, NodeState::active), self), 0s);
  EXPECT_EQ(follower.get_adjustment(make_members(45s, NodeState::active), self), 45s);
}

}  // namespace
}  // namespace waybill::engine
