#pragma once

#include "gateway/base/thread_pool.hpp"
#include "gateway/interfaces/audit.hpp"
#include "gateway/model/settings.hpp"

namespace waybill::engine {

// Applies the retention settings on its own thread. At least one of them must be set. `retention` and
// `settings` must outlive it.
class RetentionTask : NonCopyable {
 public:
  RetentionTask(Retention& retention, const NodeSettings& settings,
                std::function<void(const RetentionCounts&)> on_deleted)
      : retention_(retention), settings_(settings), on_deleted_(std::move(on_deleted)) {}
  ~RetentionTask() override { is_stopping_ = true; }

 private:
  Duration run_pass();

  Retention& retention_;
  const NodeSettings& settings_;
  const std::function<void(const RetentionCounts&)> on_deleted_;
  std::atomic<bool> is_stopping_ = false;
  PeriodicTask periodic_task_{[this] { return run_pass(); }};
};

}  // namespace waybill::engine
