#pragma once

#include "gateway/base/limits.hpp"

namespace waybill::limits {

// A signature, or the recipient list of an envelope, is buffered in memory. Fits a long certificate chain.
inline constexpr std::size_t max_cms_structure_bytes = 256 * kib;
// Real structures nest about ten deep.
inline constexpr std::size_t max_ber_depth = 32;

// Until a signature has verified, compressed data may grow to this allowance plus this multiple of its size.
// EDI and XML shrink by 10 to 50 times; zlib can be made to grow by 1,000.
inline constexpr std::uint64_t unverified_expansion_bytes = 32 * mib;
inline constexpr std::uint64_t unverified_expansion_ratio = 200;

// The size of one CekReplayGuard generation: evicting a key takes this many messages. Two generations use
// about 20 MiB.
inline constexpr std::size_t max_tracked_cek_count = 50'000;

}  // namespace waybill::limits
