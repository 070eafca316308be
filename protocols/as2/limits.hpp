#pragma once

#include "gateway/base/limits.hpp"

namespace waybill::limits {

// An MDN is parsed in memory. Typical ones have a few kilobytes, or contain a stack trace.
inline constexpr std::size_t max_mdn_bytes = 1 * mib;
// The maximum length of MDN text that is stored in the audit log.
inline constexpr std::size_t max_mdn_text_bytes = 1000;

}  // namespace waybill::limits
