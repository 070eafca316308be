#include "gateway/engine/destination_backoff.hpp"

#include <algorithm>

namespace waybill::engine {
namespace {

// Fewer failures may be specific to those jobs.
constexpr std::size_t activating_failure_count = 3;
constexpr Duration max_new_job_delay = std::chrono::seconds(10);

}  // namespace

std::optional<Time> DestinationBackoff::get_probe_cursor(Time now) {
  const Time new_job_cycle_at = last_cycle_ended_at_ + std::min(retry_.initial_delay, max_new_job_delay);
  if (phase_ == Phase::waiting && (now >= next_cycle_at_ || (has_new_job_ && now >= new_job_cycle_at))) {
    phase_ = Phase::oldest;
    has_new_job_ = false;
  }
  if (phase_ == Phase::oldest) return Time();
  if (phase_ == Phase::untried) return newest_tried_;
  if (phase_ == Phase::rotation) return std::max(rotation_cursor_, oldest_queued_at_);
  return std::nullopt;
}

void DestinationBackoff::handle_no_job(Time now) {
  if (phase_ == Phase::oldest) {
    *this = {};
  } else if (phase_ == Phase::untried && oldest_queued_at_ != Time()) {
    phase_ = Phase::rotation;
  } else if (phase_ == Phase::untried || phase_ == Phase::rotation) {
    rotation_cursor_ = Time();
    end_probe_cycle(now);
  }
}

void DestinationBackoff::handle_failure(const Failure& failure, Time now) {
  retry_ = failure.retry;
  failing_since_ = std::min(failure.first_attempt_at, failing_since_.value_or(Time::max()));
  newest_tried_ = std::max(newest_tried_, failure.queued_at);
  const Time retry_deadline = failure.first_attempt_at + retry_.max_retry_duration;
  if (phase_ == Phase::inactive) {
    oldest_retry_deadline_ = std::min(oldest_retry_deadline_, retry_deadline);
    failed_jobs_.insert(failure.queued_at);
    if (failed_jobs_.size() >= activating_failure_count) phase_ = Phase::untried;
  } else if (phase_ == Phase::oldest && now < retry_deadline) {
    oldest_queued_at_ = failure.queued_at;
    oldest_retry_deadline_ = retry_deadline;
    phase_ = Phase::untried;
  } else if (phase_ == Phase::rotation) {
    rotation_cursor_ = failure.queued_at;
    end_probe_cycle(now);
  }
}

bool DestinationBackoff::handle_success(bool was_retry) {
  const bool has_recovered = is_active() && was_retry;
  *this = {};
  return has_recovered;
}

// The delay equals the duration of the failure so far, which doubles the interval in each cycle.
void DestinationBackoff::end_probe_cycle(Time now) {
  const auto failure_duration = std::chrono::ceil<Duration>(now - failing_since_.value_or(now));
  phase_ = Phase::waiting;
  last_cycle_ended_at_ = now;
  next_cycle_at_ =
      std::min<Time>(now + std::min(std::max(failure_duration, retry_.initial_delay), retry_.max_delay),
                     oldest_retry_deadline_);
}

}  // namespace waybill::engine
