#include "gateway/engine/messaging/pull_dispatcher.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace waybill::engine {
namespace {

using namespace std::chrono_literals;

// Expired leases, expired backoffs and commits whose notification was lost are found by polling.
constexpr Duration delivery_poll_interval = 200ms;
// Long enough for a worker's next pull to arrive, and short enough not to delay messages if it never does.
constexpr Duration next_pull_grace_period = 100ms;
// After this idle time, a worker's position in the round-robin order is discarded.
constexpr Duration worker_state_ttl = 10min;

void ignore_send_result(bool /*received*/) {}

}  // namespace

void PullDispatcher::pull(const Listener& listener, PullRequest request) {
  const bool is_reliable = listener.kind == ListenerKind::reliable;
  const auto lost_count = is_reliable ? context_.listeners.fetch_and_reset_lost_count(listener.id, now()) : 0;
  if (!lost_count) return request.on_done(std::unexpected(lost_count.error()), ignore_send_result);
  const Time deadline = now() + (*lost_count > 0 ? 0ms : request.timeout);
  std::unique_lock lock(mutex_);
  const bool was_idle = queues_.empty();
  const auto [queue_entry, is_new] = queues_.try_emplace(listener.id);
  auto& queue = queue_entry->second;
  // Written only once, since the serving thread reads it without the lock.
  if (is_new) queue.is_reliable = is_reliable;
  queue.waiters.push_back({std::move(request), deadline, *lost_count});
  const bool should_serve = begin_serving(queue);
  lock.unlock();
  if (was_idle) poll_task_.wake();
  if (should_serve) serve_listener(listener.id, queue);
}

void PullDispatcher::notify(const std::vector<std::int64_t>& listeners) {
  const std::scoped_lock lock(mutex_);
  for (const auto listener : listeners) {
    const auto queue_entry = queues_.find(listener);
    if (queue_entry == queues_.end()) continue;
    auto& queue = queue_entry->second;
    if ((queue.is_serving || !queue.waiters.empty()) && begin_serving(queue)) {
      thread_pool_.post([this, listener, &queue] { serve_listener(listener, queue); });
    }
  }
}

void PullDispatcher::notify_all() {
  next_poll_at_ = Time();
  poll_task_.wake();
}

void PullDispatcher::cancel_waiters(std::int64_t listener) {
  {
    const std::scoped_lock lock(mutex_);
    if (const auto queue_entry = queues_.find(listener); queue_entry != queues_.end())
      queue_entry->second.is_removed = true;
  }
  notify({listener});
}

void PullDispatcher::close() {
  is_closed_ = true;
  poll_task_.wake();
}

bool PullDispatcher::begin_serving(ListenerQueue& queue) {
  queue.is_dirty = true;
  return !std::exchange(queue.is_serving, true);
}

void PullDispatcher::serve_listener(std::int64_t listener, ListenerQueue& queue) {
  std::unique_lock lock(mutex_);
  while (std::exchange(queue.is_dirty, false)) {
    auto waiters = std::exchange(queue.waiters, {});
    lock.unlock();
    // Dropping a waiter answers it with an error. Keeping it could answer it twice.
    if (!call_catching_exceptions([&] { serve_waiters(listener, queue, waiters); })) waiters.clear();
    lock.lock();
    queue.waiters.splice(queue.waiters.begin(), waiters);
  }
  queue.is_serving = false;
}

// Removes the completed requests from `waiters`.
void PullDispatcher::serve_waiters(std::int64_t listener, ListenerQueue& queue, std::list<Waiter>& waiters) {
  const auto get_priority = [&](const Waiter& waiter) {
    const auto worker_entry = queue.workers.find(waiter.request.worker);
    return std::pair(-waiter.request.weight,
                     worker_entry == queue.workers.end() ? 0 : worker_entry->second.last_dispatch_number);
  };
  for (const auto& waiter : waiters) {
    if (const auto worker_entry = queue.workers.find(waiter.request.worker);
        worker_entry != queue.workers.end())
      worker_entry->second.expected_until = {};
  }
  waiters.sort([&](const Waiter& a, const Waiter& b) { return get_priority(a) < get_priority(b); });
  bool is_exhausted = false;
  // A named worker also gets nothing while a message has to be isolated from those that it has leased.
  bool maybe_exhausted = false;
  waiters.remove_if([&](Waiter& waiter) {
    if (std::exchange(maybe_exhausted, false)) {
      const auto ready_listeners = context_.deliveries.find_ready_listeners({listener}, now());
      is_exhausted = ready_listeners && ready_listeners->empty();
    }
    const bool is_disconnected = waiter.request.is_disconnected();
    const auto dispatch_result = is_disconnected || is_exhausted || is_closed_
                                     ? DispatchResult::no_capacity
                                     : try_dispatch(listener, queue, waiter);
    if (!dispatch_result)
      waiter.request.on_done(std::unexpected(dispatch_result.error()), ignore_send_result);
    if (!dispatch_result || *dispatch_result == DispatchResult::served) return true;
    if (*dispatch_result == DispatchResult::no_messages)
      (waiter.request.worker.empty() ? is_exhausted : maybe_exhausted) = true;
    waiter.has_waited = true;
    if (!is_disconnected && !is_closed_ && !queue.is_removed && now() < waiter.deadline) return false;
    waiter.request.on_done(PullResult{{}, waiter.lost_count}, ignore_send_result);
    return true;
  });
}

Result<PullDispatcher::DispatchResult> PullDispatcher::try_dispatch(std::int64_t listener,
                                                                    ListenerQueue& queue, Waiter& waiter) {
  const auto& request = waiter.request;
  const auto has_higher_priority = [&](const auto& entry) {
    return entry.second.weight > request.weight && entry.second.expected_until > now();
  };
  if (std::ranges::any_of(queue.workers, has_higher_priority)) return DispatchResult::no_capacity;
  int capacity = std::numeric_limits<int>::max();
  if (request.max_unconfirmed)
    capacity =
        *request.max_unconfirmed - WB_TRY(context_.deliveries.count_leased(listener, request.worker, now()));
  if (capacity <= 0) return DispatchResult::no_capacity;
  if (waiter.has_waited) WB_TRY(request.authorize());
  auto messages = WB_TRY(claim_deliveries(listener, request, std::min(capacity, request.max_count)));
  if (messages.empty()) return DispatchResult::no_messages;
  const bool expects_next_pull = request.max_unconfirmed && std::ssize(messages) < capacity;
  queue.workers[request.worker] = {++dispatch_count_, now(), request.weight,
                                   expects_next_pull ? now() + next_pull_grace_period : Time()};
  send_to_worker(waiter, std::move(messages), queue.is_reliable);
  return DispatchResult::served;
}

// Parks, instead of delivering, a message whose leases keep expiring, since it may be crashing its workers.
// Only a timeout in isolation shows that this message is the cause, and not another of its batch.
Result<std::vector<Delivery>> PullDispatcher::claim_deliveries(std::int64_t listener,
                                                               const PullRequest& request,
                                                               int capacity) const {
  const int max_attempts = context_.policy.messaging.max_attempts;
  while (true) {
    auto messages = WB_TRY(context_.deliveries.claim(
        {listener, request.worker, capacity, now(), now() + request.lease_duration, max_attempts}));
    std::vector<DeliveryId> poison_ids;
    std::erase_if(messages, [&](const Delivery& message) {
      const bool is_poison = message.counted_attempts > max_attempts && message.timed_out_in_isolation;
      if (is_poison) poison_ids.push_back(message.id);
      return is_poison;
    });
    if (poison_ids.empty()) return messages;
    const auto reason = fmt::format("it was handed out {} times and never confirmed", max_attempts);
    WB_TRY(
        context_.deliveries.reject(poison_ids, reason, now(), context_.make_delivery_transition_function()));
    if (!messages.empty()) return messages;
  }
}

void PullDispatcher::send_to_worker(Waiter& waiter, std::vector<Delivery> messages, bool is_reliable) {
  std::vector<DeliveryId> ids;
  ids.reserve(messages.size());
  for (const auto& message : messages) ids.push_back(message.id);
  // If the confirm or the release fails, the leases expire.
  waiter.request.on_done(PullResult{std::move(messages), waiter.lost_count},
                         [this, is_reliable, ids = std::move(ids)](bool was_received) {
                           if (was_received && !is_reliable) return;
                           thread_pool_.post([this, was_received, ids] {
                             std::ignore = was_received ? context_.deliveries.confirm(ids, {})
                                                        : context_.deliveries.release(ids, now());
                           });
                         });
}

Duration PullDispatcher::poll_queues() {
  const auto time = now();
  Time next_run_at = time + delivery_poll_interval;
  std::vector<std::int64_t> timed_out_listeners;
  std::vector<std::int64_t> waiting_listeners;
  {
    const std::scoped_lock lock(mutex_);
    for (auto& [listener, queue] : queues_) {
      if (queue.is_serving) continue;
      std::erase_if(queue.workers, [&](const auto& worker) {
        return worker.second.last_served_at + worker_state_ttl < time;
      });
      if (queue.waiters.empty()) continue;
      const auto earliest_deadline = std::ranges::min_element(queue.waiters, {}, &Waiter::deadline)->deadline;
      (is_closed_ || earliest_deadline <= time ? timed_out_listeners : waiting_listeners).push_back(listener);
      if (earliest_deadline > time) next_run_at = std::min(next_run_at, earliest_deadline);
    }
    std::erase_if(queues_, [](const auto& entry) {
      return !entry.second.is_serving && entry.second.waiters.empty() && entry.second.workers.empty();
    });
    if (queues_.empty()) return 1h;
  }
  notify(timed_out_listeners);
  if (!waiting_listeners.empty() && time >= next_poll_at_.load()) {
    next_poll_at_ = time + delivery_poll_interval / 2;
    // If the database is unavailable, all waiting listeners are served, which returns the error to their
    // workers.
    notify(context_.deliveries.find_ready_listeners(waiting_listeners, time).value_or(waiting_listeners));
  }
  return std::chrono::ceil<Duration>(next_run_at - time);
}

}  // namespace waybill::engine
