#pragma once

#include <set>

#include "gateway/engine/polling/poll_cycle.hpp"

namespace waybill::engine {

// Polls the configured directories and mailboxes whose leases this node holds. Owns a scheduler thread and
// the thread pools that run the poll cycles. The public functions are thread-safe.
class Poller : NonCopyable {
 public:
  Poller(Context& context, InboundService& inbound_service, RemoteClientFactory& client_factory,
         PollStore& poll_store);
  // Cancels the running poll cycles, and releases the leases.
  ~Poller() override;

  // Starts no more poll cycles or downloads, and releases each lease once its cycle has ended. Running
  // downloads are cancelled at `deadline`.
  void begin_shutdown(Time deadline);
  // Returns once no poll cycle is running.
  void wait_until_idle() { cycle_pool_.drain(); }

  // The states of all configured sources, whichever node polls them.
  Result<std::vector<PollState>> list_states() const;

 private:
  using SharedTargets = std::shared_ptr<const std::vector<PollTarget>>;

  struct PolledSource {
    // Guarded by `mutex_`.
    SharedTargets targets;
    Time next_poll_at;
    bool is_running = false;
    // Set when the lease is newly acquired: another node may have polled meanwhile.
    std::optional<PollState> inherited_state;
    std::atomic<Time> lease_expires_at{Time()};
    // The lease expired since the current poll cycle began.
    std::atomic<bool> is_lease_lost = false;

    // Accessed only by the running poll cycle.
    std::atomic<bool> has_started_transfer = false;
    std::unique_ptr<SourcePoller> source_poller;
    PollState state;
    Time state_saved_at;
    std::set<std::string> reported_names;
  };

  Duration schedule_cycles();
  void apply_configuration();
  void release_idle_leases();
  void renew_leases();
  void run_poll_cycle(const std::string& source, PolledSource& polled_source);
  void update_poll_state(const PollCycle& poll_cycle, const Status& cycle_status,
                         PolledSource& polled_source);
  std::vector<std::string> list_sources() const;
  bool is_shutting_down() const { return shutdown_deadline_.load() != Time::max(); }

  Context& context_;
  InboundService& inbound_service_;
  RemoteClientFactory& client_factory_;
  PollStore& poll_store_;
  const Id node_id_ = Id::make();
  std::shared_ptr<const TradingIndex> trading_index_;
  Time next_renewal_;
  std::atomic<Time> shutdown_deadline_{Time::max()};
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<PolledSource>> polled_sources_;
  ThreadPool helper_pool_;
  ThreadPool cycle_pool_;
  std::optional<PeriodicTask> scheduler_task_;
};

}  // namespace waybill::engine
