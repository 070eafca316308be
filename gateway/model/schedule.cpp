#include "gateway/model/schedule.hpp"

#include <algorithm>

namespace waybill {

bool Schedule::is_open_at(Time time) const {
  const auto local_time = time + get_utc_offset(time);
  const auto midnight = std::chrono::floor<std::chrono::days>(local_time);
  const auto time_of_day = local_time - midnight;
  const std::chrono::weekday today(midnight);
  const auto yesterday = today - std::chrono::days(1);
  return std::ranges::any_of(windows, [&](const Window& window) {
    const bool opened_today = window.days[today.c_encoding()] && time_of_day >= window.start;
    if (window.start < window.end) return opened_today && time_of_day < window.end;
    return opened_today || (window.days[yesterday.c_encoding()] && time_of_day < window.end);
  });
}

}  // namespace waybill
