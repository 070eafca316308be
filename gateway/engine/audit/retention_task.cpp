#include "gateway/engine/audit/retention_task.hpp"

#include <spdlog/spdlog.h>

namespace waybill::engine {

Duration RetentionTask::run_pass() {
  using namespace std::chrono_literals;
  const auto get_cutoff = [started_at = get_wall_time()](Duration retention_period) -> Time {
    return started_at - retention_period;
  };
  auto batch_started_at = now();
  // Sleeps as long as the last batch took, up to 1 s, to leave database capacity for messages.
  const auto throttle = [&]() -> Status {
    std::this_thread::sleep_for(std::min<Time::duration>(now() - batch_started_at, 1s));
    batch_started_at = now();
    return is_stopping_ ? make_transient_error(Code::cancelled, "the gateway is stopping") : Status();
  };
  RetentionCounts counts;
  const auto status = retention_.delete_expired(
      {settings_.record_retention.transform(get_cutoff), settings_.payload_retention.transform(get_cutoff)},
      counts, throttle);
  on_deleted_(counts);
  if (counts.record_count + counts.payload_count + counts.orphan_file_count > 0) {
    spdlog::info("retention removed {} conversations, the payloads of {} more, and {} stray files",
                 counts.record_count, counts.payload_count, counts.orphan_file_count);
  }
  if (!status && !is_stopping_)
    spdlog::warn("retention stopped, and goes on later: {}", status.error().message);
  const Duration max_delay = status ? 1h : 1min;
  return std::min({max_delay, settings_.record_retention.value_or(max_delay * 2) / 2,
                   settings_.payload_retention.value_or(max_delay * 2) / 2});
}

}  // namespace waybill::engine
