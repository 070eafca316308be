#pragma once

#include <map>
#include <mutex>

#include "gateway/interfaces/conversation_store.hpp"

namespace waybill::engine {

// Tracks and renews the leases of the jobs that this node has claimed. Thread-safe.
class JobLeases : NonCopyable {
 public:
  // A dead node's jobs are taken over after this.
  static constexpr Duration lease_duration = std::chrono::seconds(8);

  explicit JobLeases(JobQueue& queue) : queue_(queue) {}

  void add(const JobLease& lease, Time valid_until);
  void mark_started(const JobLease& lease);
  void remove(const JobLease& lease);
  // For a single thread; renews about once a second. Returns false if the leases may have expired, so that a
  // claim could return a job that is still running on this node.
  bool renew();

  // The job was deleted, for example by a cancel, or another attempt has leased it.
  bool is_lost(const JobLease& lease) const;
  bool is_expired(const JobLease& lease) const;
  bool is_waiting_to_start(const JobLease& lease) const;

 private:
  struct LeaseState {
    Time valid_until;
    bool is_started = false;
    bool is_lost = false;
  };

  LeaseState get_state(const JobLease& lease) const;

  JobQueue& queue_;
  mutable std::mutex mutex_;
  std::map<JobLease, LeaseState> leases_;
  Time renewed_at_;
};

}  // namespace waybill::engine
