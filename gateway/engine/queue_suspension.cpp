#include "gateway/engine/queue_suspension.hpp"

#include <spdlog/spdlog.h>

#include "gateway/engine/state_machine/transitions.hpp"
#include "gateway/engine/trading_index.hpp"
#include "gateway/model/schedule.hpp"

namespace waybill::engine {

std::string QueueSuspension::get_suspension_reason(const std::string& queue_name) const {
  const auto agreement = parse_queue_agreement(queue_name);
  if (context_.is_suspended() && (agreement || queue_name.ends_with("/receipts")))
    return "sending is suspended after a restore; run `waybill resume`";
  if (!agreement) return "";
  const auto resolved = context_.get_trading_index()->resolve_stored_agreement(
      agreement->host, agreement->partner, agreement->standard);
  if (!resolved) return "";
  if (resolved->partner.is_paused) return "the partner is paused";
  const auto& send = resolved->agreement.send;
  return send && send->schedule && !send->schedule->is_open_at(get_wall_time()) ? "no sending window is open"
                                                                                : "";
}

bool QueueSuspension::is_suspended(const std::string& queue_name) {
  const auto reason = get_suspension_reason(queue_name);
  const std::scoped_lock lock(mutex_);
  if (!reason.empty() && suspended_queues_.insert(queue_name).second)
    spdlog::info("queue={} waits: {}", queue_name, reason);
  if (reason.empty() && suspended_queues_.erase(queue_name) > 0) {
    resumed_at_[queue_name] = now();
    spdlog::info("queue={} goes on", queue_name);
  }
  return !reason.empty();
}

Time::duration QueueSuspension::get_suspended_duration(const std::string& queue_name, Time updated_at) const {
  const std::scoped_lock lock(mutex_);
  const auto resumed = resumed_at_.find(queue_name);
  return resumed == resumed_at_.end() ? Time::duration() : std::max(resumed->second, updated_at) - updated_at;
}

}  // namespace waybill::engine
