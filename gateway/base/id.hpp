#pragma once

#include <array>
#include <chrono>
#include <compare>
#include <optional>
#include <string>
#include <string_view>

namespace waybill {

// A version 7 UUID. Ids sort by creation time, so index inserts are appends. They are not secret.
struct Id {
  std::array<unsigned char, 16> bytes{};

  static Id make();
  // Returns an id that sorts before every id created at or after `time`.
  static Id make_lower_bound(std::chrono::sys_time<std::chrono::microseconds> time);
  static std::optional<Id> parse(std::string_view text);
  std::string text() const;
  auto operator<=>(const Id&) const = default;
};

}  // namespace waybill
