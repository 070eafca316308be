#include <algorithm>
#include <mutex>

#include "gateway/base/time.hpp"

namespace waybill {
namespace {

Time::duration read_steady_clock() {
  return std::chrono::floor<Time::duration>(std::chrono::steady_clock::now().time_since_epoch());
}

// The steady clock, slewed by up to 1% until it matches the wall clock. Monotonic, except for adjust().
class TimerClock {
 public:
  Time read() {
    const std::scoped_lock lock(mutex_);
    const auto steady = read_steady_clock();
    const auto elapsed = steady - base_steady_;
    const auto max_correction = elapsed / 100;
    const Time time = base_ + elapsed + std::clamp(error_, -max_correction, max_correction);
    if (elapsed >= std::chrono::seconds(1)) {
      base_ = time;
      base_steady_ = steady;
      error_ = get_wall_time() - time;
    }
    return time;
  }

  void adjust(Time::duration step) {
    const std::scoped_lock lock(mutex_);
    base_ += step;
  }

 private:
  std::mutex mutex_;
  Time base_ = get_wall_time();
  Time::duration base_steady_ = read_steady_clock();
  // The wall clock's lead at `base_`.
  Time::duration error_{};
};

TimerClock& get_timer_clock() {
  static TimerClock clock;
  return clock;
}

// Rounded, so that converting the same time twice gives the same result.
Time::duration get_wall_clock_lead() {
  return std::chrono::round<std::chrono::seconds>(get_wall_time() - now());
}

}  // namespace

Time now() { return get_timer_clock().read(); }

Time get_wall_time() { return std::chrono::floor<Time::duration>(std::chrono::system_clock::now()); }

Time to_timer_time(Time wall) { return wall - get_wall_clock_lead(); }

Time to_wall_time(Time timer) { return timer + get_wall_clock_lead(); }

void adjust_timer_clock(Time::duration step) { get_timer_clock().adjust(step); }

}  // namespace waybill
