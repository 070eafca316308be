#include "protocols/edi/syntax.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace waybill::edi {

bool Syntax::is_acknowledgment(const TransactionSet& set) const {
  return std::ranges::count(traits.acknowledgment_types, set.type) > 0;
}

bool Syntax::contains_only_acks(const Interchange& interchange) const {
  bool has_ack = std::ranges::any_of(interchange.ungrouped_segments, [&](const std::string& text) {
    return std::ranges::count(traits.acknowledgment_types, interchange.parse_segment(text).get_tag()) > 0;
  });
  for (const auto& group : interchange.groups) {
    for (const auto& set : group.sets) {
      if (!is_acknowledgment(set)) return false;
      has_ack = true;
    }
  }
  return has_ack;
}

std::int64_t wrap_control_number(std::int64_t number) {
  constexpr std::int64_t max_control_number = 999'999'999;
  return (number - 1) % max_control_number + 1;
}

std::string format_date_digits(Time time) {
  auto date = format_date(time);
  std::erase(date, '-');
  return date;
}

std::string format_time_digits(Time time) {
  const std::chrono::hh_mm_ss clock(time - std::chrono::floor<std::chrono::days>(time));
  return fmt::format("{:02}{:02}", clock.hours().count(), clock.minutes().count());
}

SyntaxErrors find_missing_elements(const Segment& header, std::initializer_list<int> elements) {
  SyntaxErrors errors;
  for (const int element : elements) {
    if (!header.get_component(element).empty()) continue;
    errors.push_back({SyntaxErrorCode::header, std::string(header.get_tag()), element,
                      fmt::format("{}{:02} is empty, and is required", header.get_tag(), element)});
  }
  return errors;
}

}  // namespace waybill::edi
