#include "gateway/base/time.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <ctime>

#include "gateway/base/limits.hpp"
#include "gateway/base/strings.hpp"

namespace waybill {
namespace {

using namespace std::chrono_literals;

struct DurationUnit {
  std::string_view suffix;
  Duration length;
};
constexpr std::array<DurationUnit, 5> duration_units{
    {{"d", 24h}, {"h", 1h}, {"m", 1min}, {"s", 1s}, {"ms", 1ms}}};

std::string format_utc(Time time, const char* pattern) {
  const std::time_t seconds = std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
  std::tm parts{};
  if (gmtime_r(&seconds, &parts) == nullptr) return "";
  std::array<char, 48> text{};
  return {text.data(), std::strftime(text.data(), text.size(), pattern, &parts)};
}

// Parses a leading ".123456", if present, and advances `cursor` past it.
std::chrono::microseconds consume_fraction(const char*& cursor) {
  std::chrono::microseconds fraction{};
  if (*cursor != '.') return fraction;
  ++cursor;
  for (std::chrono::microseconds digit_value = 100ms; *cursor >= '0' && *cursor <= '9';
       digit_value /= 10, ++cursor) {
    fraction += digit_value * (*cursor - '0');
  }
  return fraction;
}

}  // namespace

Result<Duration> parse_duration(std::string_view text) {
  const auto digit_count = std::min(text.find_first_not_of("0123456789"), text.size());
  const auto count = parse_integer(text.substr(0, digit_count));
  const auto suffix = trim(text.substr(digit_count));
  if (count == 0 && suffix.empty()) return Duration::zero();
  for (const auto& unit : duration_units) {
    if (!count || !iequals(suffix, unit.suffix)) continue;
    if (*count > limits::max_duration / unit.length) {
      return fail(Code::bad_request,
                  quote(text) + " is longer than " + format_duration(limits::max_duration));
    }
    return *count * unit.length;
  }
  return fail(Code::bad_request,
              quote(text) + " is not a duration; write it like 500ms, 30s, 15m, 24h or 7d");
}

std::string format_duration(Duration duration) {
  if (duration == 0ms) return "0s";
  const auto* unit =
      std::ranges::find_if(duration_units, [&](const DurationUnit& u) { return duration % u.length == 0ms; });
  return std::to_string(duration / unit->length).append(unit->suffix);
}

Result<Time> parse_time(std::string_view text) {
  const std::string null_terminated(text);
  std::tm parts{};
  std::chrono::microseconds fraction{};
  const char* cursor = strptime(null_terminated.c_str(), "%Y-%m-%d", &parts);
  if (cursor != nullptr && (*cursor == 'T' || *cursor == ' '))
    cursor = strptime(cursor + 1, "%H:%M:%S", &parts);
  if (cursor != nullptr) fraction = consume_fraction(cursor);
  if (cursor != nullptr && *cursor != '\0') cursor = strptime(cursor, "%z", &parts);
  const auto date = std::chrono::year(parts.tm_year + 1900) / (parts.tm_mon + 1) / parts.tm_mday;
  if (cursor == nullptr || *cursor != '\0' || !date.ok() || parts.tm_year < 0) {
    return fail(Code::bad_request,
                quote(text) + " is not a date; write it like 2027-06-01 or 2027-06-01T12:00:00Z");
  }
  return std::chrono::sys_days(date) + parts.tm_hour * 1h + parts.tm_min * 1min +
         (parts.tm_sec - parts.tm_gmtoff) * 1s + fraction;
}

std::string format_time(Time time) {
  const auto milliseconds = (time - std::chrono::floor<std::chrono::seconds>(time)) / 1ms;
  return format_utc(time, "%Y-%m-%dT%H:%M:%S.") + std::to_string(1000 + milliseconds).substr(1) + "Z";
}

std::string format_date(Time time) { return format_utc(time, "%Y-%m-%d"); }

std::string format_mail_date(Time time) { return format_utc(time, "%a, %d %b %Y %H:%M:%S +0000"); }

Duration compute_backoff(Duration initial_delay, Duration max_delay, int attempt) {
  Duration delay = initial_delay;
  for (int doubling_count = 1; doubling_count < attempt && delay < max_delay; ++doubling_count) delay *= 2;
  return std::min(delay, max_delay);
}

}  // namespace waybill
