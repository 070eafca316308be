#pragma once

#include <optional>
#include <set>

#include "gateway/model/trading_config.hpp"

namespace waybill::engine {

// The backoff of one destination, as a pure state machine; not synchronized. Jobs are identified by their
// queue time. After several jobs have failed consecutively, they no longer retry individually. Instead the
// destination is probed in cycles, one job at a time: the oldest, then each untried job, then one more in
// rotation. The last two phases keep documents that the partner cannot process from blocking those that it
// can.
class DestinationBackoff {
 public:
  struct Failure {
    Time queued_at;
    Time first_attempt_at;
    RetryPolicy retry;
  };

  bool is_active() const { return phase_ != Phase::inactive; }
  // The first attempt of the failures since the last success.
  std::optional<Time> get_failing_since() const { return failing_since_; }

  // If a probe is due: it is the oldest job that was queued after the returned time.
  std::optional<Time> get_probe_cursor(Time now);
  void handle_no_job(Time now);
  void handle_failure(const Failure& failure, Time now);
  // Returns whether the destination has recovered, so that its other jobs are due at once.
  bool handle_success(bool was_retry);
  // Advances the next probe cycle, so that a new job does not wait for a long backoff.
  void handle_new_job() { has_new_job_ = is_active(); }
  void handle_new_configuration() { next_cycle_at_ = Time(); }

 private:
  enum class Phase { inactive, waiting, oldest, untried, rotation };

  void end_probe_cycle(Time now);

  Phase phase_ = Phase::inactive;
  bool has_new_job_ = false;
  std::set<Time> failed_jobs_;
  std::optional<Time> failing_since_;
  RetryPolicy retry_;
  Time newest_tried_;
  Time oldest_queued_at_;
  Time oldest_retry_deadline_ = Time::max();
  Time rotation_cursor_;
  Time last_cycle_ended_at_;
  Time next_cycle_at_;
};

}  // namespace waybill::engine
