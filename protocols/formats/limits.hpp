#pragma once

#include "gateway/base/limits.hpp"

namespace waybill::limits {

// A map or xml message is buffered in memory, in several copies. Larger payloads must use raw, which streams.
inline constexpr std::size_t max_formatted_bytes = 32 * mib;
// Each value of a parsed message costs about a hundred bytes, however short its text.
inline constexpr std::size_t max_formatted_value_count = 500'000;
// Keeps the recursion over nested fields shallow.
inline constexpr std::size_t max_formatted_depth = 32;

}  // namespace waybill::limits
