#pragma once

#include <algorithm>

#include "gateway/base/time.hpp"

namespace waybill::http {

using Clock = std::chrono::steady_clock;

// I/O timeout budget. Time blocked on the socket decreases it; each byte transferred adds 1/bytes_per_second
// s, up to max_timeout. Not thread-safe.
class IoTimeout {
 public:
  explicit IoTimeout(Duration max_timeout, std::size_t bytes_per_second = 1)
      : max_timeout_(max_timeout), remaining_time_(max_timeout), bytes_per_second_(bytes_per_second) {}

  // Returns the deadline.
  Clock::time_point start_waiting() { return deadline_ = Clock::now() + remaining_time_; }
  void stop_waiting() { remaining_time_ = deadline_ - Clock::now(); }
  void add_transferred_bytes(std::size_t byte_count) {
    const std::chrono::microseconds added_time(byte_count * std::micro::den / bytes_per_second_);
    remaining_time_ = std::min(max_timeout_, remaining_time_ + added_time);
  }
  Duration get_remaining_time() const {
    return std::max(std::chrono::ceil<Duration>(remaining_time_), Duration::zero());
  }

 private:
  Clock::duration max_timeout_;
  Clock::duration remaining_time_;
  std::size_t bytes_per_second_;
  Clock::time_point deadline_;
};

}  // namespace waybill::http
