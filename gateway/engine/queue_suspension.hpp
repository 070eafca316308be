#pragma once

#include <set>

#include "gateway/engine/context.hpp"

namespace waybill::engine {

// Tracks the queues that are suspended by a paused partner, a closed schedule window or a restore. Their jobs
// stay unclaimed in the database. Thread-safe. `context` must outlive it.
class QueueSuspension : NonCopyable {
 public:
  explicit QueueSuspension(Context& context) : context_(context) {}

  // Evaluates the current configuration.
  bool is_suspended(const std::string& queue_name);
  // The time from a job's `updated_at` until the queue was last resumed, or zero if that was earlier.
  Time::duration get_suspended_duration(const std::string& queue_name, Time updated_at) const;

 private:
  std::string get_suspension_reason(const std::string& queue_name) const;

  Context& context_;
  mutable std::mutex mutex_;
  std::set<std::string> suspended_queues_;
  std::map<std::string, Time> resumed_at_;
};

}  // namespace waybill::engine
