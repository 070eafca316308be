#include "gateway/engine/outbox.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "gateway/engine/cluster/cluster.hpp"

namespace waybill::engine {
namespace {

// Due retries and other nodes' jobs are found by polling.
constexpr Duration job_poll_interval{200};
// Transfer threads mostly block, which is cheap. Above this count, each queue is limited to its fair share.
constexpr int shared_thread_count = 512;
// Enough for those shares, plus one transfer in each of thousands of queues.
constexpr std::size_t max_sender_threads = 8192;
// Concurrent requests to one partner that wait for their replies.
constexpr int max_synchronous_requests = 256;
// Per partner. The envelope tree of each file being split is held in memory.
constexpr int max_concurrent_splits = 2;
// Only one node batches; otherwise each would build an interchange from a subset of the queued requests.
const std::string batching_leader_role = "edi-batches";

bool waits_for_reply(const Job& job) { return job.kind == JobKind::send && is_synchronous(job.conversation); }

}  // namespace

Outbox::Outbox(Context& context, UploadStore& upload_store, SenderRegistry senders)
    : context_(context),
      upload_store_(upload_store),
      senders_(std::move(senders)),
      sender_pool_(max_sender_threads) {
  context_.cluster.set_leader_candidacy(batching_leader_role, true);
}

Outbox::~Outbox() {
  begin_shutdown(now());
  wait_until_idle();
}

void Outbox::begin_shutdown(Time deadline) {
  // Set first, so that no new claim starts while this waits for the one in progress.
  shutdown_deadline_ = std::min(deadline, shutdown_deadline_.load());
  const std::scoped_lock lock(claim_mutex_, mutex_);
  for (auto& [queue_name, queue] : queues_) release_claimed_jobs(queue);
}

void Outbox::notify(const std::vector<std::string>& queue_names) {
  if (queue_names.empty()) return;
  {
    const std::scoped_lock lock(mutex_);
    due_queues_.insert(queue_names.begin(), queue_names.end());
    for (const auto& queue_name : queue_names) queues_[queue_name].backoff.handle_new_job();
  }
  dispatch_task_.wake();
}

// DeadlineSweeper logs database outages. Here the next iteration simply retries.
Duration Outbox::dispatch() {
  if (!leases_.renew()) return job_poll_interval;
  if (now() >= next_poll_at_) {
    next_poll_at_ = now() + job_poll_interval;
    const auto queue_names = context_.jobs.find_due_queues(now());
    if (!queue_names) return job_poll_interval;
    const std::scoped_lock lock(mutex_);
    due_queues_.insert(queue_names->begin(), queue_names->end());
  }
  if (leases_.renew()) claim_jobs();
  return job_poll_interval;
}

std::map<std::string, ClaimLimit> Outbox::plan_claims() {
  const auto trading_index = context_.get_trading_index();
  if (std::exchange(planned_trading_index_, trading_index) != trading_index) {
    for (const auto& queue_name : probing_queues_) queues_.at(queue_name).backoff.handle_new_configuration();
  }
  std::erase_if(probing_queues_,
                [&](const std::string& queue_name) { return !queues_.at(queue_name).is_probing(); });
  due_queues_.insert(probing_queues_.begin(), probing_queues_.end());

  std::map<std::string, ClaimLimit> plan;
  // A queue that is removed here is found again by the next poll.
  std::erase_if(due_queues_, [&](const std::string& queue_name) {
    auto& queue = queues_[queue_name];
    if (queue_suspension_.is_suspended(queue_name)) {
      queue.backoff = {};
      return true;
    }
    if (is_batching_queue(queue_name) && !context_.cluster.is_leader(batching_leader_role)) return true;
    const auto claim_limit = plan_claim(queue_name, queue);
    if (claim_limit) plan.emplace(queue_name, *claim_limit);
    return claim_limit.has_value();
  });
  return plan;
}

std::optional<ClaimLimit> Outbox::plan_claim(const std::string& queue_name, DestinationQueue& queue) const {
  if (!queue.claimed_jobs.empty()) return std::nullopt;
  const auto connection_limit = get_connection_limit(queue_name);
  queue.is_ordered = connection_limit == 1;
  // The partner's connection limit is cluster-wide. A single node enforces it through `window_size`.
  const auto cluster_limit = context_.cluster.is_single_node() ? std::nullopt : connection_limit;
  if (queue.is_ordered || queue.is_probing()) {
    if (queue.running_count > 0) return std::nullopt;
    if (queue.is_ordered) return ClaimLimit{1, cluster_limit, ClaimLimit::Order::strict};
    const auto cursor = queue.backoff.get_probe_cursor(now());
    if (!cursor) return std::nullopt;
    return ClaimLimit{1, cluster_limit, ClaimLimit::Order::probe, *cursor};
  }
  // Prefetches one window of jobs, so that one claim serves several transfers. Not under a cluster-wide
  // limit, where a prefetched job would occupy the slot of a transfer.
  const int max_jobs = cluster_limit ? queue.window_size - queue.running_count
                                     : std::max(2 * queue.window_size - queue.running_count, 1);
  if (max_jobs <= 0) return std::nullopt;
  return ClaimLimit{max_jobs, cluster_limit};
}

void Outbox::claim_jobs() {
  if (is_shutting_down()) return;
  const std::scoped_lock claim_lock(claim_mutex_);
  std::unique_lock lock(mutex_);
  if (is_shutting_down()) return;
  auto plan = plan_claims();
  if (plan.empty()) return;
  lock.unlock();

  const Time lease_end = now() + JobLeases::lease_duration;
  auto jobs = context_.jobs.claim(plan, now(), lease_end);
  if (!jobs) return;
  std::ranges::sort(*jobs, {}, [](const Job& job) { return std::tie(job.queued_at, job.conversation.id); });

  lock.lock();
  for (auto& job : *jobs) {
    auto& queue = queues_.at(job.queue_name);
    auto& claim_limit = plan.at(job.queue_name);
    if (--claim_limit.max_jobs == 0) due_queues_.insert(job.queue_name);
    const int max_window = get_max_window(job);
    queue.window_size = waits_for_reply(job) ? max_window : std::min(queue.window_size, max_window);
    leases_.add(job.get_lease(), lease_end);
    const auto blocked_since =
        claim_limit.order == ClaimLimit::Order::due ? std::nullopt : queue.backoff.get_failing_since();
    queue.claimed_jobs.push_back(
        {std::move(job), now(), blocked_since, claim_limit.order == ClaimLimit::Order::probe});
  }
  for (const auto& [queue_name, claim_limit] : plan) {
    auto& queue = queues_.at(queue_name);
    if (claim_limit.order == ClaimLimit::Order::probe && claim_limit.max_jobs > 0) {
      queue.backoff.handle_no_job(now());
      dispatch_task_.wake();
    } else if (claim_limit.order == ClaimLimit::Order::due && queue.is_probing()) {
      release_claimed_jobs(queue);
    }
    start_jobs(queue_name, queue);
  }
}

// Independent of the queues, so that a timeLimit is enforced despite any backlog, pause or backoff.
Duration Outbox::expire_time_limits() {
  constexpr int max_batch_size = 500;
  const auto expired = context_.jobs.find_expired(now(), max_batch_size).value_or(std::vector<ExpiredJob>());
  std::future<Result<CommitResult>> last_commit;
  for (const auto& [lease, is_leased] : expired) {
    const bool is_in_transfer = is_leased && !leases_.is_waiting_to_start(lease);
    last_commit = context_.conversation_store.submit(
        {lease.conversation,
         context_.make_transition_function(is_in_transfer ? state_machine::expire_during_transfer
                                                          : state_machine::handle_time_limit_expired)});
  }
  const bool has_more = last_commit.valid() && last_commit.get() && std::ssize(expired) == max_batch_size;
  return has_more ? Duration::zero() : 2 * job_poll_interval;
}

std::optional<int> Outbox::get_connection_limit(const std::string& queue_name) const {
  if (is_synchronous_queue(queue_name)) return max_synchronous_requests;
  const auto agreement = parse_queue_agreement(queue_name);
  if (!agreement) return std::nullopt;
  const auto resolved = context_.get_trading_index()->resolve_stored_agreement(
      agreement->host, agreement->partner, agreement->standard);
  return resolved && resolved->agreement.send ? resolved->agreement.send->max_connections
                                              : SendSettings().max_connections;
}

int Outbox::get_max_window(const Job& job) const {
  if (waits_for_reply(job)) return max_synchronous_requests;
  if (job.kind == JobKind::edi && job.conversation.edi->kind == EdiKind::file) return max_concurrent_splits;
  const auto resolved = context_.resolve_agreement(job.conversation);
  return resolved && resolved->agreement.send ? resolved->agreement.send->max_connections
                                              : SendSettings().max_connections;
}

// The number of transfers that one queue may run now.
int Outbox::get_thread_limit() const {
  const int shared_count = std::min(shared_thread_count, static_cast<int>(sender_pool_.get_capacity() / 2));
  if (running_count_ < shared_count) return shared_count;
  return std::max(1, shared_count / std::max(running_queue_count_, 1));
}

void Outbox::start_jobs(const std::string& queue_name, DestinationQueue& queue) {
  while (!queue.claimed_jobs.empty() &&
         queue.running_count < std::min(queue.window_size, get_thread_limit())) {
    if (queue.running_count++ == 0) ++running_queue_count_;
    ++running_count_;
    sender_pool_.post([this, queue_name, &queue, claimed = std::move(queue.claimed_jobs.front())]() mutable {
      run_job(queue_name, queue, claimed);
    });
    queue.claimed_jobs.pop_front();
  }
}

void Outbox::run_job(const std::string& queue_name, DestinationQueue& queue, ClaimedJob& claimed) {
  const auto& job = claimed.job;
  AttemptOutcome outcome;
  call_catching_exceptions([&] {
    if (is_shutting_down() || queue_suspension_.is_suspended(queue_name)) return release_job(job);
    leases_.mark_started(job.get_lease());
    outcome = runner_.run(claimed);
  });
  leases_.remove(job.get_lease());
  const int max_window = get_max_window(job);

  std::unique_lock lock(mutex_);
  const auto& failure = outcome.transient_failure;
  if (outcome.was_attempted)
    queue.window_size = std::clamp(failure ? queue.window_size / 2 : queue.window_size + 1, 1, max_window);
  // A synchronous request has its own timeout, and cannot wait for a probe cycle.
  if (failure && !waits_for_reply(job)) {
    queue.backoff.handle_failure(*failure, now());
    if (queue.is_probing()) {
      if (probing_queues_.insert(queue_name).second)
        spdlog::warn("queue={} backs off: its jobs keep failing", queue_name);
      release_claimed_jobs(queue);
    }
  } else if (outcome.was_attempted && !failure && queue.backoff.handle_success(job.attempt > 1)) {
    lock.unlock();
    // If this fails, each job is still retried at its own due time.
    std::ignore = context_.jobs.make_due(queue_name);
    spdlog::info("queue={} has recovered", queue_name);
    lock.lock();
    due_queues_.insert(queue_name);
  }
  --running_count_;
  if (--queue.running_count == 0) --running_queue_count_;
  start_jobs(queue_name, queue);
  // In a cluster, the last claim may have been truncated by the cluster-wide limit.
  if (!context_.cluster.is_single_node()) due_queues_.insert(queue_name);
  if (queue.claimed_jobs.empty() && (due_queues_.contains(queue_name) || queue.is_probing()))
    dispatch_task_.wake();
}

// If this fails, the job's lease expires.
void Outbox::release_job(const Job& job) {
  std::ignore = upload_store_.release_job(job.get_lease(), job.queued_at);
}

// Counts as running, so that the queue's next claim sees the released jobs.
void Outbox::release_claimed_jobs(DestinationQueue& queue) {
  if (queue.claimed_jobs.empty()) return;
  if (queue.running_count++ == 0) ++running_queue_count_;
  sender_pool_.post([this, &queue, unstarted = std::exchange(queue.claimed_jobs, {})] {
    for (const auto& claimed : unstarted) {
      release_job(claimed.job);
      leases_.remove(claimed.job.get_lease());
    }
    const std::scoped_lock lock(mutex_);
    if (--queue.running_count == 0) --running_queue_count_;
    start_jobs(unstarted.front().job.queue_name, queue);
  });
}

}  // namespace waybill::engine
