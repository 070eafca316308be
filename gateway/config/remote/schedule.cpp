#include "gateway/model/schedule.hpp"

#include <date/tz.h>

#include "gateway/config/remote/remote.hpp"

namespace waybill::config {
namespace {

Result<std::size_t> parse_weekday(std::string_view text) {
  constexpr std::array<std::string_view, 7> days{"sunday",   "monday", "tuesday", "wednesday",
                                                 "thursday", "friday", "saturday"};
  const auto input = to_lowercase(trim(text));
  for (std::size_t day = 0; day < days.size(); ++day) {
    if (input.size() >= 3 && days.at(day).starts_with(input)) return day;
  }
  return make_config_error(quote(text) + " is not a day of the week",
                           "write days like mon-fri, or [mon, wed, sat-sun]");
}

void read_days(Reader& reader, std::bitset<7>& days) {
  const auto add_ranges = [&](std::string_view text) -> Result<std::string> {
    for (const auto range : split(text, ',')) {
      const auto dash = range.find('-');
      const auto first = WB_TRY(parse_weekday(range.substr(0, dash)));
      const auto last = WB_TRY(parse_weekday(range.substr(dash + 1)));
      for (auto day = first; day != last; day = (day + 1) % days.size()) days.set(day);
      days.set(last);
    }
    return to_lowercase(text);
  };
  StringList ranges;
  std::string range;
  if (!reader.has_list("days")) {
    if (!reader.read_string("days", range, add_ranges)) days.set();
  } else if (reader.read_string_set("days", ranges, add_ranges) && ranges.empty()) {
    reader.report_error("days", "no day is named", "name some, or leave the key out for every day");
  }
}

void read_time_of_day(Reader& reader, std::string_view key, std::chrono::seconds& target) {
  std::string formatted;
  reader.read_string(key, formatted, [&](std::string_view text) -> Result<std::string> {
    std::string padded_time = text.find(':') == 1 ? "0" : "";
    padded_time.append(text).append(split(text, ':').size() == 2 ? ":00" : "");
    const auto time =
        padded_time == "24:00:00" ? Time(std::chrono::days(1)) : parse_time("1970-01-01T" + padded_time);
    if (!time || padded_time.size() != 8)
      return make_config_error(quote(text) + " is not a time of day",
                               "write it like \"08:30\", from 00:00 to 24:00");
    target = std::chrono::floor<std::chrono::seconds>(time->time_since_epoch());
    return std::string(text);
  });
}

void read_time_zone(Reader& reader, Schedule& schedule) {
  std::string name = "UTC";
  reader.read_string("time_zone", name, [&](std::string_view input) -> Result<std::string> {
    try {
      schedule.get_utc_offset = [zone = date::locate_zone(std::string(input))](Time time) {
        return zone->get_info(time).offset;
      };
    } catch (const std::runtime_error&) {
      return make_config_error("the time zone " + quote(input) + " is not known",
                               "name it like Europe/Berlin");
    }
    return std::string(input);
  });
}

}  // namespace

void read_schedule(Reader& send_reader, SendSettings& send) {
  send_reader.read_section("schedule", [&](Reader& schedule_reader) {
    Schedule schedule;
    read_time_zone(schedule_reader, schedule);
    schedule_reader.read_list("windows", [&](Reader& reader) {
      auto& window = schedule.windows.emplace_back();
      read_days(reader, window.days);
      read_time_of_day(reader, "from", window.start);
      read_time_of_day(reader, "until", window.end);
    });
    if (schedule.windows.empty())
      schedule_reader.report_error("windows", "nothing would ever be sent",
                                   "add a window, or pause the partner");
    send.schedule = std::make_shared<Schedule>(std::move(schedule));
  });
}

}  // namespace waybill::config
