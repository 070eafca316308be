#pragma once

#include <deque>
#include <set>

#include "gateway/base/thread_pool.hpp"
#include "gateway/engine/job_runner.hpp"
#include "gateway/interfaces/transfer_stores.hpp"

namespace waybill::engine {

// Schedules the stored jobs. Each destination queue has a window of concurrent transfers that grows on
// success and shrinks on failure, a backoff, and a fair share of the threads, so that a slow or unreachable
// partner delays no other. Owns its threads; the public methods are thread-safe.
class Outbox : NonCopyable {
 public:
  Outbox(Context& context, UploadStore& upload_store, SenderRegistry senders);
  ~Outbox() override;

  void notify(const std::vector<std::string>& queue_names);
  // Stops claiming, and releases the jobs that have not started. Running transfers are aborted at `deadline`.
  void begin_shutdown(Time deadline);
  // Blocks until no transfer is running.
  void wait_until_idle() { sender_pool_.drain(); }

 private:
  struct DestinationQueue {
    int window_size = 2;
    int running_count = 0;
    // With one connection, no job overtakes an older one.
    bool is_ordered = false;
    std::deque<ClaimedJob> claimed_jobs;
    DestinationBackoff backoff;

    bool is_probing() const { return !is_ordered && backoff.is_active(); }
  };

  Duration dispatch();
  std::map<std::string, ClaimLimit> plan_claims();
  std::optional<ClaimLimit> plan_claim(const std::string& queue_name, DestinationQueue& queue) const;
  void claim_jobs();
  Duration expire_time_limits();

  std::optional<int> get_connection_limit(const std::string& queue_name) const;
  int get_max_window(const Job& job) const;
  int get_thread_limit() const;
  void start_jobs(const std::string& queue_name, DestinationQueue& queue);
  void run_job(const std::string& queue_name, DestinationQueue& queue, ClaimedJob& claimed);
  void release_job(const Job& job);
  void release_claimed_jobs(DestinationQueue& queue);
  bool is_shutting_down() const { return shutdown_deadline_.load() != Time::max(); }

  Context& context_;
  UploadStore& upload_store_;
  const SenderRegistry senders_;
  QueueSuspension queue_suspension_{context_};
  JobLeases leases_{context_.jobs};
  std::atomic<Time> shutdown_deadline_{Time::max()};
  const JobRunner runner_{context_, senders_, leases_, queue_suspension_, shutdown_deadline_};
  // Held throughout a claim, so that no claim is in progress once begin_shutdown() returns.
  std::mutex claim_mutex_;
  std::mutex mutex_;
  std::map<std::string, DestinationQueue> queues_;
  std::set<std::string> due_queues_;
  std::set<std::string> probing_queues_;
  int running_count_ = 0;
  int running_queue_count_ = 0;
  // Accessed only by the dispatch thread.
  Time next_poll_at_;
  std::shared_ptr<const TradingIndex> planned_trading_index_;

  ThreadPool sender_pool_;
  PeriodicTask expiry_task_{[this] { return expire_time_limits(); }};
  PeriodicTask dispatch_task_{[this] { return dispatch(); }};
};

}  // namespace waybill::engine
