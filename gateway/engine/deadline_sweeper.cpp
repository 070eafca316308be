#include "gateway/engine/deadline_sweeper.hpp"

#include <spdlog/spdlog.h>

#include "gateway/engine/state_machine/transitions.hpp"

namespace waybill::engine {

Duration DeadlineSweeper::sweep() {
  constexpr Duration sweep_interval{200};
  const auto found_work = sweep_once();
  if (!found_work && !is_failing_) spdlog::error("{}", found_work.error().message);
  if (found_work && is_failing_) spdlog::info("the database is available again");
  is_failing_ = !found_work;
  return found_work.value_or(false) ? Duration::zero() : sweep_interval;
}

Result<bool> DeadlineSweeper::sweep_once() {
  constexpr int max_batch_size = 500;
  // Longer than limits::max_pull_wait, so a listener that is waiting in a pull is never removed as idle.
  constexpr std::chrono::minutes reliable_idle_timeout{10};

  const auto overdue_ids = WB_TRY(context_.conversation_store.find_overdue(now(), max_batch_size));
  std::vector<std::future<Result<CommitResult>>> commits;
  commits.reserve(overdue_ids.size());
  for (const auto id : overdue_ids)
    commits.push_back(context_.conversation_store.submit(
        {id, context_.make_transition_function(state_machine::check_deadline)}));
  Status commit_status;
  for (auto& commit : commits) {
    if (const auto committed = commit.get(); !committed) commit_status = std::unexpected(committed.error());
  }
  WB_TRY(commit_status);
  const auto expired =
      WB_TRY(context_.deliveries.expire(now(), context_.make_delivery_transition_function()));
  if (now() >= next_listener_check_at_) {
    next_listener_check_at_ = now() + std::chrono::minutes(1);
    WB_TRY(context_.listeners.remove_idle_reliable_listeners(now() - reliable_idle_timeout));
  }
  return !overdue_ids.empty() || !expired.empty();
}

}  // namespace waybill::engine
