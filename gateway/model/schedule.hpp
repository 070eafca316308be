#pragma once

#include <bitset>
#include <functional>
#include <vector>

#include "gateway/base/time.hpp"

namespace waybill {

// The time windows in which documents may be sent, in the local time of one time zone.
struct Schedule {
  struct Window {
    // The weekdays on which the window opens. Bit 0 is Sunday.
    std::bitset<7> days;
    // Offsets from midnight. If `end` is not after `start`, the window ends on the next day.
    std::chrono::seconds start{};
    std::chrono::seconds end = std::chrono::days(1);
  };

  std::vector<Window> windows;
  // The time zone's offset from UTC at the given time.
  std::function<std::chrono::seconds(Time)> get_utc_offset = [](Time) { return std::chrono::seconds(); };

  bool is_open_at(Time time) const;
};

}  // namespace waybill
