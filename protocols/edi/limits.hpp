#pragma once

#include "gateway/base/limits.hpp"

namespace waybill::limits {

// A segment is buffered in memory. Typical ones have a few hundred bytes. The binary data of BIN and BDS is
// streamed, and does not count.
inline constexpr std::size_t max_edi_segment_bytes = 256 * kib;
// Headers are kept while a file is handled. The longest that the standards allow has about 500 bytes.
inline constexpr std::size_t max_edi_header_bytes = 1 * kib;
// Control numbers, types and versions become index keys. The longest that the standards allow has 35 bytes.
inline constexpr std::size_t max_edi_identifier_bytes = 128;
// The EnvelopeTree of a file is kept in memory: about 200 bytes for each set, and more for groups and errors.
inline constexpr std::size_t max_edi_set_count = 500'000;
inline constexpr std::size_t max_edi_group_count = 100'000;
inline constexpr std::size_t max_edi_error_count = 100'000;
// Enough for diagnosis, and as many as an acknowledgment can report.
inline constexpr std::size_t max_edi_errors_per_envelope = 5;
// JSON sets are parsed in memory. Larger ones must be published as EDI, which is streamed.
inline constexpr std::size_t max_edi_json_bytes = 8 * mib;
// The business keys of one conversation, and the longest value: well over any reference number.
inline constexpr std::size_t max_edi_key_count = 200'000;
inline constexpr std::size_t max_edi_key_bytes = 128;

}  // namespace waybill::limits
