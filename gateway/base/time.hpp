#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "gateway/base/result.hpp"

// Time types, the two clocks, and parsing and formatting of times and durations.
namespace waybill {

using Duration = std::chrono::milliseconds;
// Microsecond precision, as in PostgreSQL.
using Time = std::chrono::sys_time<std::chrono::microseconds>;

// The timer clock, for timeouts, leases, retries and deadlines, stored ones included. It starts at the wall
// clock, ignores steps of it, and converges on it at 1% of the elapsed time.
Time now();
// The wall clock, for timestamps in the audit and on the wire, certificate validity and schedules.
Time get_wall_time();
// Convert between the two clocks by their current difference.
Time to_timer_time(Time wall);
Time to_wall_time(Time timer);
// Steps the timer clock, so that the nodes of a cluster compare stored times on the same clock.
void adjust_timer_clock(Time::duration step);

// 500ms, 30s, 15m, 24h or 7d.
Result<Duration> parse_duration(std::string_view text);
std::string format_duration(Duration duration);

// 2027-06-01, or 2027-06-01T12:00:00 with an optional fraction and Z or an offset. The default is UTC.
Result<Time> parse_time(std::string_view text);
// 2027-06-01T12:00:00.000Z
std::string format_time(Time time);
// 2027-06-01
std::string format_date(Time time);
// Tue, 01 Jun 2027 12:00:00 +0000
std::string format_mail_date(Time time);

// Doubles `initial_delay` for each attempt after the first (`attempt` is 1-based), up to `max_delay`.
Duration compute_backoff(Duration initial_delay, Duration max_delay, int attempt);

}  // namespace waybill
