#pragma once

#include <mutex>
#include <optional>

#include "gateway/engine/context.hpp"
#include "gateway/interfaces/suspension_store.hpp"

namespace waybill::engine {

// Keeps Context::is_suspended() equal to the stored state. Only a restore suspends, and no node runs then, so
// the store is polled only until it reports that some node has resumed.
class Suspension : NonCopyable {
 public:
  // Must be called before the engine starts.
  static Result<std::unique_ptr<Suspension>> start(SuspensionStore& store, Context& context);
  Suspension(SuspensionStore& store, Context& context) : store_(store), context_(context) {}

  // Returns false if the installation was not suspended.
  Result<bool> resume();

 private:
  Duration poll_store();
  void clear_flag();

  SuspensionStore& store_;
  Context& context_;
  std::mutex mutex_;
  Time next_warning_at_;
  std::optional<PeriodicTask> poll_task_;
};

}  // namespace waybill::engine
