#include "gateway/engine/suspension.hpp"

#include <spdlog/spdlog.h>

namespace waybill::engine {

Result<std::unique_ptr<Suspension>> Suspension::start(SuspensionStore& store, Context& context) {
  auto suspension = std::make_unique<Suspension>(store, context);
  context.set_suspended(WB_TRY(store.is_suspended()));
  if (context.is_suspended())
    suspension->poll_task_.emplace(std::bind_front(&Suspension::poll_store, suspension.get()));
  return suspension;
}

Result<bool> Suspension::resume() {
  const bool was_suspended = WB_TRY(store_.resume());
  clear_flag();
  return was_suspended;
}

Duration Suspension::poll_store() {
  constexpr Duration poll_interval = std::chrono::milliseconds(500);
  constexpr Duration warning_interval = std::chrono::minutes(10);
  if (context_.is_suspended() && !store_.is_suspended().value_or(true)) clear_flag();
  if (!context_.is_suspended()) return std::chrono::hours(24);
  if (now() >= next_warning_at_) {
    next_warning_at_ = now() + warning_interval;
    spdlog::warn("restored from a backup: sending, polling and bridges are suspended until `waybill resume`");
  }
  return poll_interval;
}

void Suspension::clear_flag() {
  const std::scoped_lock lock(mutex_);
  if (context_.is_suspended()) spdlog::info("resumed sending, polling and bridges");
  context_.set_suspended(false);
}

}  // namespace waybill::engine
