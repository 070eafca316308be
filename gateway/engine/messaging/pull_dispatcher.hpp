#pragma once

#include <list>

#include "gateway/engine/context.hpp"

namespace waybill::engine {

struct PullResult {
  std::vector<Delivery> messages;
  // The number of messages dropped since a reliable listener's last pull.
  std::int64_t lost_count = 0;
};

struct PullRequest {
  std::string worker;
  int max_count = 100;
  Duration timeout{};
  Duration lease_duration = std::chrono::seconds(30);
  int weight = 1;
  // The maximum number of unconfirmed messages that the worker may have leased.
  std::optional<int> max_unconfirmed;
  // Whether the worker has stopped waiting.
  std::function<bool()> is_disconnected = [] { return false; };
  // Checks that the worker's credentials are still valid. Called before each claim, except the first attempt
  // on receipt of the request.
  std::function<Status()> authorize = [] { return Status(); };
  // Called once. It must call its second argument, at any time, with whether the worker received the
  // messages.
  std::function<void(Result<PullResult>, std::function<void(bool)>)> on_done;
};

// Dispatches listeners' messages to long-polling workers, without a thread per waiting request. Thread-safe.
// `context` must outlive it.
class PullDispatcher : NonCopyable {
 public:
  explicit PullDispatcher(Context& context) : context_(context) {}

  void pull(const Listener& listener, PullRequest request);
  void notify(const std::vector<std::int64_t>& listeners);
  // Polls immediately for listeners that have messages.
  void notify_all();
  // Completes the pending pulls of a removed listener. The workers' next pull then reports the removal.
  void cancel_waiters(std::int64_t listener);
  // Completes all pending pulls, and makes later ones return immediately.
  void close();

 private:
  struct Waiter {
    PullRequest request;
    Time deadline;
    std::int64_t lost_count = 0;
    bool has_waited = false;
  };
  struct WorkerState {
    std::uint64_t last_dispatch_number = 0;
    Time last_served_at;
    int weight = 0;
    // The worker has spare capacity and is about to pull again, so workers of lower weight wait until this
    // time.
    Time expected_until;
  };
  struct ListenerQueue {
    bool is_reliable = false;
    std::list<Waiter> waiters;
    std::map<std::string, WorkerState> workers;
    // One thread at a time serves a listener, which keeps the round-robin order fair.
    bool is_serving = false;
    bool is_dirty = false;
    std::atomic<bool> is_removed = false;
  };
  enum class DispatchResult { served, no_capacity, no_messages };

  bool begin_serving(ListenerQueue& queue);
  void serve_listener(std::int64_t listener, ListenerQueue& queue);
  void serve_waiters(std::int64_t listener, ListenerQueue& queue, std::list<Waiter>& waiters);
  Result<DispatchResult> try_dispatch(std::int64_t listener, ListenerQueue& queue, Waiter& waiter);
  Result<std::vector<Delivery>> claim_deliveries(std::int64_t listener, const PullRequest& request,
                                                 int capacity) const;
  void send_to_worker(Waiter& waiter, std::vector<Delivery> messages, bool is_reliable);
  Duration poll_queues();

  Context& context_;
  std::mutex mutex_;
  std::map<std::int64_t, ListenerQueue> queues_;
  std::atomic<std::uint64_t> dispatch_count_ = 0;
  std::atomic<bool> is_closed_ = false;
  std::atomic<Time> next_poll_at_{Time()};
  ThreadPool thread_pool_{16};
  PeriodicTask poll_task_{[this] { return poll_queues(); }};
};

}  // namespace waybill::engine
