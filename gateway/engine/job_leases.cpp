#include "gateway/engine/job_leases.hpp"

#include <ranges>

namespace waybill::engine {

void JobLeases::add(const JobLease& lease, Time valid_until) {
  const std::scoped_lock lock(mutex_);
  leases_[lease] = {valid_until};
}

void JobLeases::mark_started(const JobLease& lease) {
  const std::scoped_lock lock(mutex_);
  leases_.at(lease).is_started = true;
}

void JobLeases::remove(const JobLease& lease) {
  const std::scoped_lock lock(mutex_);
  leases_.erase(lease);
}

bool JobLeases::renew() {
  constexpr std::chrono::seconds renewal_interval{1};
  const auto started_at = now();
  if (started_at < renewed_at_ + renewal_interval) return true;
  std::unique_lock lock(mutex_);
  const auto keys = std::views::keys(leases_);
  const std::vector<JobLease> active_leases(keys.begin(), keys.end());
  lock.unlock();
  if (!active_leases.empty()) {
    const auto renewals = queue_.renew(active_leases, started_at + lease_duration);
    if (!renewals) return false;
    lock.lock();
    for (const auto& [lease, is_held] : *renewals) {
      const auto entry = leases_.find(lease);
      if (entry == leases_.end()) continue;
      entry->second.is_lost = !is_held;
      if (is_held) entry->second.valid_until = started_at + lease_duration;
    }
  }
  renewed_at_ = started_at;
  return now() < started_at + lease_duration / 2;
}

bool JobLeases::is_lost(const JobLease& lease) const { return get_state(lease).is_lost; }

bool JobLeases::is_expired(const JobLease& lease) const { return now() >= get_state(lease).valid_until; }

bool JobLeases::is_waiting_to_start(const JobLease& lease) const { return !get_state(lease).is_started; }

JobLeases::LeaseState JobLeases::get_state(const JobLease& lease) const {
  const std::scoped_lock lock(mutex_);
  const auto entry = leases_.find(lease);
  return entry != leases_.end() ? entry->second : LeaseState{.is_started = true, .is_lost = true};
}

}  // namespace waybill::engine
