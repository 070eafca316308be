#include "gateway/engine/partners/rate_limiter.hpp"

namespace waybill::engine {

bool RateLimiter::try_acquire(const std::string& key, int token_count) {
  const std::scoped_lock lock(mutex_);
  const auto current_time = now();
  if (full_at_by_key_.size() == limits::max_tracked_senders) full_at_by_key_.clear();
  auto& full_at = full_at_by_key_[key];
  if (full_at > current_time + (rate_limit_.burst_size - token_count) * rate_limit_.refill_interval)
    return false;
  full_at = std::max(full_at, current_time) + token_count * rate_limit_.refill_interval;
  return true;
}

bool LoginThrottle::allow_attempt(const std::string& network, const std::string& user, LoginOutcome outcome) {
  const auto sender_key = network + ' ' + user.substr(0, limits::max_name_chars);
  if (outcome == LoginOutcome::unknown_user) return unknown_user_limiter_.try_acquire(sender_key);
  const std::scoped_lock lock(mutex_);
  if (authenticated_senders_.contains(sender_key)) return true;
  if (!known_user_limiter_.try_acquire(sender_key)) return false;
  if (outcome != LoginOutcome::valid) return true;
  if (authenticated_senders_.size() == limits::max_tracked_senders) authenticated_senders_.clear();
  authenticated_senders_.insert(sender_key);
  return true;
}

}  // namespace waybill::engine
