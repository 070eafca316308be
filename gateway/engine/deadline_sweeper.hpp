#pragma once

#include "gateway/engine/context.hpp"

namespace waybill::engine {

// Enforces stored conversation deadlines and delivery time limits, and removes idle reliable listeners. Runs
// on its own thread. `context` must outlive it.
class DeadlineSweeper : NonCopyable {
 public:
  explicit DeadlineSweeper(Context& context) : context_(context) {}

 private:
  Duration sweep();
  // Returns whether any deadline or time limit had expired.
  Result<bool> sweep_once();

  Context& context_;
  Time next_listener_check_at_;
  bool is_failing_ = false;
  PeriodicTask sweep_task_{[this] { return sweep(); }};
};

}  // namespace waybill::engine
