#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "gateway/base/strings.hpp"

namespace waybill {

// Converts enums to and from strings. Each enum has a get_enum_names() overload that lists its names in
// declaration order.
template <typename Enum>
std::string_view to_string(Enum value) {
  return get_enum_names(value).at(static_cast<std::size_t>(value));
}

template <typename Enum>
std::optional<Enum> parse_enum(std::string_view text) {
  const auto names = get_enum_names(Enum{});
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (iequals(names[i], text)) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

// "a, b, c", for error messages.
template <typename Enum>
std::string join_enum_names() {
  const auto names = get_enum_names(Enum{});
  return join({names.begin(), names.end()}, ", ");
}

}  // namespace waybill
