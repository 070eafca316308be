#include "gateway/engine/polling/poll_cycle.hpp"

namespace waybill::engine {
namespace {

// Bounds the number of items that are downloaded again after a crash.
constexpr std::size_t max_items_between_saves = 500;
// This many indicate a server failure rather than errors of single files.
constexpr int max_consecutive_failures = 8;

// A helper task may start only after the work is done, so it shares ownership of this state.
struct ParallelForState {
  std::mutex mutex;
  std::condition_variable worker_finished;
  std::size_t next_index = 0;
  std::size_t end_index = 0;
  int active_count = 0;
  int consecutive_failure_count = 0;
  Status status;
  std::function<Status(std::size_t)> process_item;

  bool has_too_many_failures() const { return consecutive_failure_count >= max_consecutive_failures; }

  void process_items() {
    std::unique_lock lock(mutex);
    while (next_index < end_index) {
      const auto index = next_index++;
      ++active_count;
      lock.unlock();
      Status item_status =
          make_transient_error(Code::internal, "taking a file or mail threw an exception; see the log");
      call_catching_exceptions([&] { item_status = process_item(index); });
      lock.lock();
      --active_count;
      consecutive_failure_count = item_status ? 0 : consecutive_failure_count + 1;
      if (status) status = std::move(item_status);
      if (has_too_many_failures()) next_index = end_index;
    }
    worker_finished.notify_all();
  }
};

// A mailbox belongs to the host, and many partners write to it. A directory contains one partner's files.
std::string make_source_name(const PollTarget& target) {
  const auto& endpoint = target.receive_settings.endpoint;
  auto source = endpoint.url.ends_with('/') ? endpoint.url : endpoint.url + '/';
  if (endpoint.credentials) source += " as " + endpoint.credentials->user;
  if (target.receive_settings.file_transfer)
    source += ", from " + target.route.partner.storage_name + " to " + target.route.host.storage_name;
  return source;
}

}  // namespace

std::map<std::string, std::vector<PollTarget>> group_targets_by_source(const TradingIndex& trading_index) {
  std::map<std::string, std::vector<PollTarget>> targets;
  for (const auto& [name, partner] : trading_index.get_config().partners) {
    for (const auto& route : trading_index.list_agreements(partner)) {
      for (const auto& receive_settings : route.agreement.receive) {
        const PollTarget target{route, receive_settings};
        if (receive_settings.file_transfer || receive_settings.mail)
          targets[make_source_name(target)].push_back(target);
      }
    }
  }
  return targets;
}

std::vector<PollTarget> find_targets(const TradingIndex& trading_index, std::string_view source) {
  return std::move(group_targets_by_source(trading_index)[std::string(source)]);
}

Status PollCycle::process_in_parallel(std::size_t item_count, std::size_t thread_count,
                                      const std::function<Status(std::size_t)>& process_item,
                                      const std::function<Status()>& save_progress) const {
  Status status;
  for (std::size_t first_index = 0; first_index < item_count; first_index += max_items_between_saves) {
    const auto state = std::make_shared<ParallelForState>();
    state->next_index = first_index;
    state->end_index = std::min(item_count, first_index + max_items_between_saves);
    state->process_item = [&](std::size_t index) -> Status {
      if (is_cancelled() || !try_begin_item())
        return make_transient_error(Code::unavailable, "the poll was stopped");
      return process_item(index);
    };
    for (std::size_t helper_index = 1; helper_index < std::min(thread_count, item_count - first_index);
         ++helper_index)
      helper_pool.post([state] { state->process_items(); });
    state->process_items();
    std::unique_lock lock(state->mutex);
    state->worker_finished.wait(lock, [&] { return state->active_count == 0; });
    if (status) status = state->status;
    WB_TRY(save_progress());
    if (state->has_too_many_failures()) break;
  }
  return status;
}

}  // namespace waybill::engine
