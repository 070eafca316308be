#pragma once

#include <map>
#include <mutex>
#include <set>

#include "gateway/engine/partners/limits.hpp"

namespace waybill::engine {

// A token bucket for each key. Thread-safe. All buckets are reset when limits::max_tracked_senders is
// reached.
class RateLimiter {
 public:
  explicit RateLimiter(limits::RateLimit rate_limit) : rate_limit_(rate_limit) {}

  // Returns false, and consumes nothing, if the bucket for `key` has fewer than `token_count` tokens.
  bool try_acquire(const std::string& key = "", int token_count = 1);

 private:
  const limits::RateLimit rate_limit_;
  std::mutex mutex_;
  // The time at which each bucket is full again.
  std::map<std::string, Time> full_at_by_key_;
};

// Rate-limits password guessing. An address from which a user has logged in is never blocked for that user,
// because it may be a proxy shared with other clients. Thread-safe.
class LoginThrottle {
 public:
  enum class LoginOutcome { valid, wrong_password, unknown_user };

  // Returns false if the attempt is throttled. The sender must then not learn `outcome`.
  bool allow_attempt(const std::string& network, const std::string& user, LoginOutcome outcome);

 private:
  // Separate limiters, so that unknown user names are throttled identically but cannot evict the real ones.
  RateLimiter known_user_limiter_{limits::failed_login_rate};
  RateLimiter unknown_user_limiter_{limits::failed_login_rate};
  std::mutex mutex_;
  std::set<std::string> authenticated_senders_;
};

}  // namespace waybill::engine
