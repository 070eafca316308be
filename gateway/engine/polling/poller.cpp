#include "gateway/engine/polling/poller.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <ranges>

#include "gateway/engine/file_transfer/files.hpp"
#include "gateway/engine/mail/mail.hpp"

namespace waybill::engine {
namespace {

// A dead node's sources are taken over after this duration, at another node's next renewal.
constexpr Duration poll_lease_duration = std::chrono::seconds(7);
// An unresponsive server occupies one thread until its timeout.
constexpr std::size_t max_concurrent_cycles = 1024;
// A poll cycle that gets no helper thread processes all items on its own thread.
constexpr std::size_t max_helper_threads = 256;
// The remaining errors are reported in later cycles.
constexpr int max_reports_per_cycle = 10;
// The maximum staleness, in the database, of the time of the last successful cycle.
constexpr std::chrono::seconds state_save_interval{10};

void report_poll_error(const PollCycle& poll_cycle, const Error& error) {
  const auto& target = poll_cycle.targets.front();
  poll_cycle.inbound_service.reject_unauthenticated(
      {&target.route, target.receive_settings.transport, "", {{"polled", poll_cycle.source}}},
      {error.code, "polling " + target.receive_settings.endpoint.url + " failed: " + error.message});
}

}  // namespace

Poller::Poller(Context& context, InboundService& inbound_service, RemoteClientFactory& client_factory,
               PollStore& poll_store)
    : context_(context),
      inbound_service_(inbound_service),
      client_factory_(client_factory),
      poll_store_(poll_store),
      helper_pool_(max_helper_threads),
      cycle_pool_(max_concurrent_cycles) {
  scheduler_task_.emplace([this] { return schedule_cycles(); });
}

Poller::~Poller() {
  scheduler_task_.reset();
  shutdown_deadline_ = Time();
  for (const auto& [source, polled_source] : polled_sources_) polled_source->lease_expires_at = Time();
  cycle_pool_.drain();
  if (!polled_sources_.empty()) std::ignore = poll_store_.release_leases(node_id_, list_sources());
}

void Poller::begin_shutdown(Time deadline) {
  const std::scoped_lock lock(mutex_);
  shutdown_deadline_ = deadline;
}

void Poller::release_idle_leases() {
  std::vector<std::string> idle_sources;
  std::unique_lock lock(mutex_);
  for (const auto& [source, polled_source] : polled_sources_) {
    if (!polled_source->is_running) idle_sources.push_back(source);
  }
  for (const auto& source : idle_sources) polled_sources_.erase(source);
  lock.unlock();
  if (!idle_sources.empty()) std::ignore = poll_store_.release_leases(node_id_, idle_sources);
}

std::vector<std::string> Poller::list_sources() const {
  const std::scoped_lock lock(mutex_);
  const auto names = std::views::keys(polled_sources_);
  return {names.begin(), names.end()};
}

Result<std::vector<PollState>> Poller::list_states() const { return poll_store_.load_states(list_sources()); }

Duration Poller::schedule_cycles() {
  is_shutting_down() ? release_idle_leases() : apply_configuration();
  renew_leases();
  const std::scoped_lock lock(mutex_);
  const auto time = now();
  const bool may_poll = !is_shutting_down() && !context_.is_suspended();
  for (const auto& [source, polled_source] : polled_sources_) {
    if (polled_source->is_running || !may_poll || time < polled_source->next_poll_at ||
        time >= polled_source->lease_expires_at.load())
      continue;
    polled_source->is_running = true;
    cycle_pool_.post(
        [this, name = source, shared_source = polled_source] { run_poll_cycle(name, *shared_source); });
  }
  return std::chrono::milliseconds(100);
}

// The lease of a source that is no longer configured is left to expire.
void Poller::apply_configuration() {
  const auto current = context_.get_trading_index();
  if (current == std::exchange(trading_index_, current)) return;
  auto configured = group_targets_by_source(*current);
  const std::scoped_lock lock(mutex_);
  std::erase_if(polled_sources_, [&](const auto& entry) {
    const bool is_removed = !configured.contains(entry.first);
    if (is_removed) entry.second->lease_expires_at = Time();
    return is_removed;
  });
  for (auto& [source, targets] : configured) {
    auto& polled_source = polled_sources_[source];
    if (!polled_source) polled_source = std::make_shared<PolledSource>();
    polled_source->targets = std::make_shared<std::vector<PollTarget>>(std::move(targets));
    polled_source->next_poll_at = Time();
  }
  next_renewal_ = Time();
}

// DeadlineSweeper reports a database outage; here the leases expire, which stops the poll cycles.
void Poller::renew_leases() {
  const auto requested_at = now();
  if (requested_at < next_renewal_ || polled_sources_.empty()) return;
  next_renewal_ = requested_at + poll_lease_duration / 4;
  auto leased_states = poll_store_.acquire_leases(node_id_, list_sources(), poll_lease_duration)
                           .value_or(std::vector<PollState>());
  const std::scoped_lock lock(mutex_);
  for (auto& state : leased_states) {
    auto& polled_source = *polled_sources_.at(state.source);
    if (polled_source.lease_expires_at.load() < now()) {
      polled_source.is_lease_lost = true;
      polled_source.inherited_state = std::move(state);
    }
    polled_source.lease_expires_at = requested_at + poll_lease_duration;
  }
}

void Poller::run_poll_cycle(const std::string& source, PolledSource& polled_source) {
  std::unique_lock lock(mutex_);
  const auto targets = polled_source.targets;
  auto inherited_state = std::exchange(polled_source.inherited_state, std::nullopt);
  polled_source.is_lease_lost = false;
  lock.unlock();
  if (inherited_state) {
    polled_source.state = std::move(*inherited_state);
    polled_source.source_poller =
        targets->front().receive_settings.file_transfer ? make_directory_poller() : make_mailbox_poller();
  }
  polled_source.has_started_transfer = false;
  PollCycle poll_cycle{context_,     inbound_service_, client_factory_, poll_store_,
                       helper_pool_, source,           *targets};
  poll_cycle.has_lease = [&polled_source] {
    return now() < polled_source.lease_expires_at.load() && !polled_source.is_lease_lost;
  };
  poll_cycle.is_stopped = [this] { return now() >= shutdown_deadline_.load(); };
  // A SourcePoller may retain this callback beyond the cycle, so it refers to nothing on the stack.
  poll_cycle.is_cancelled = [this, &polled_source, has_lease = poll_cycle.has_lease,
                             is_stopped = poll_cycle.is_stopped] {
    return !has_lease() || is_stopped() || (is_shutting_down() && !polled_source.has_started_transfer);
  };
  poll_cycle.try_begin_item = [this, &polled_source] {
    polled_source.has_started_transfer = true;
    return !is_shutting_down();
  };
  call_catching_exceptions([&] {
    const auto cycle_status = polled_source.source_poller->poll_source(poll_cycle);
    if (!poll_cycle.is_cancelled() && !is_shutting_down())
      update_poll_state(poll_cycle, cycle_status, polled_source);
  });

  const auto get_poll_interval = [](const PollTarget& target) {
    return target.receive_settings.poll_interval;
  };
  const Time default_poll_at = now() + std::ranges::min(*targets | std::views::transform(get_poll_interval));
  lock.lock();
  polled_source.is_running = false;
  if (targets == polled_source.targets)
    polled_source.next_poll_at = std::min(default_poll_at, poll_cycle.next_poll_at);
}

// Each error is reported once, when it first occurs.
void Poller::update_poll_state(const PollCycle& poll_cycle, const Status& cycle_status,
                               PolledSource& polled_source) {
  auto& state = polled_source.state;
  if (!cycle_status && !state.is_failing) report_poll_error(poll_cycle, cycle_status.error());
  if (cycle_status && state.is_failing) spdlog::info("polling {} works again", poll_cycle.source);
  if (cycle_status)
    std::erase_if(polled_source.reported_names,
                  [&](const auto& name) { return !poll_cycle.item_errors.contains(name); });
  polled_source.reported_names.insert(poll_cycle.reported_names.begin(), poll_cycle.reported_names.end());
  int report_count = 0;
  for (const auto& [name, error] : poll_cycle.item_errors) {
    if (report_count == max_reports_per_cycle || !polled_source.reported_names.insert(name).second) continue;
    report_poll_error(poll_cycle, error);
    ++report_count;
  }

  std::string last_error;
  if (!cycle_status) {
    last_error = cycle_status.error().message;
  } else if (const auto error_count = poll_cycle.item_errors.size(); error_count > 0) {
    last_error = poll_cycle.item_errors.begin()->second.message +
                 (error_count > 1 ? fmt::format("; and {} more", error_count - 1) : "");
  }
  if (last_error != std::exchange(state.last_error, last_error)) polled_source.state_saved_at = Time();
  state.is_failing = !cycle_status;
  if (cycle_status) state.polled_at = get_wall_time();
  if (now() >= polled_source.state_saved_at + state_save_interval && poll_store_.save_state(state))
    polled_source.state_saved_at = now();
}

}  // namespace waybill::engine
