#pragma once

#include "gateway/base/limits.hpp"

namespace waybill::limits {

// An entity's headers are buffered in memory. This fits the longest encoded labels many times over.
inline constexpr std::size_t max_mime_header_bytes = 32 * kib;
// RFC 2046 allows 70, and some products go a little beyond.
inline constexpr std::size_t max_boundary_chars = 200;
// Each attachment becomes a separate message, all in one transaction.
inline constexpr std::size_t max_attachment_count = 1000;
// A mail that is forwarded twice nests about eight deep, and each level reads the body once more.
inline constexpr int max_mime_nesting_depth = 12;
// The limit of common file systems.
inline constexpr std::size_t max_file_name_bytes = 255;

}  // namespace waybill::limits
