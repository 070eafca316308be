#pragma once

#include "gateway/base/limits.hpp"
#include "gateway/base/time.hpp"

// Resource limits for unauthenticated senders.
namespace waybill::limits {

// A token bucket with capacity `burst_size` that gains one token per `refill_interval`.
struct RateLimit {
  int burst_size;
  Duration refill_interval;
};

// Audited rejections: enough for setting up a partner, and 17,000 a day for any number of partners.
inline constexpr RateLimit partner_rejection_rate{200, std::chrono::seconds(10)};
inline constexpr RateLimit global_rejection_rate{1000, std::chrono::seconds(5)};
// Rejected AS2 messages are stored for a resend up to this size each, and to about 1 GiB a day in total.
inline constexpr std::uint64_t max_stored_rejection_bytes = 16 * mib;
inline constexpr RateLimit stored_rejection_kib_rate{128 * 1024, std::chrono::milliseconds(80)};
// Unauthenticated requests can cause these log lines while the database is down or the disk is nearly full.
inline constexpr RateLimit server_error_log_rate{200, std::chrono::seconds(10)};

// Wrong passwords for one user from one address: under 3,000 guesses a day.
inline constexpr RateLimit failed_login_rate{20, std::chrono::seconds(30)};
// Bounds the state of a RateLimiter or LoginThrottle to about 10 MB.
inline constexpr std::size_t max_tracked_senders = 50'000;

// A message may always use the free disk space divided by this, whatever other messages use. A node reads at
// most about 200 messages concurrently.
inline constexpr std::uint64_t guaranteed_disk_share_divisor = 512;
// The number of bytes written to a message between two checks of the free disk space.
inline constexpr std::size_t disk_check_interval_bytes = 1 * mib;

}  // namespace waybill::limits
