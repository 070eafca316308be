#pragma once

#include "gateway/base/limits.hpp"

namespace waybill::limits {

// The validator holds the text between two tags in memory, to check it against its type.
inline constexpr std::size_t max_xml_text_bytes = 16 * mib;
// It also holds every open element. This is libxml2's own limit for trees.
inline constexpr int max_xml_depth = 256;

}  // namespace waybill::limits
