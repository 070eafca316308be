#include "gateway/engine/messaging/listener_admin.hpp"

#include <spdlog/spdlog.h>

#include "gateway/base/limits.hpp"

namespace waybill::engine {
namespace {

Result<std::int64_t> run_batches_until_empty(const std::function<DeliveryUpdates()>& run_batch) {
  std::int64_t count = 0;
  while (true) {
    const auto updates = WB_TRY(run_batch());
    if (updates.empty()) return count;
    count += std::ssize(updates);
  }
}

}  // namespace

ListenerSpec normalize_listener_spec(ListenerSpec spec, const Installation& installation) {
  const auto address = installation.parse(spec.subject);
  if (address &&
      (address->suffix == Suffix::initiator_request || address->suffix == Suffix::responder_response)) {
    spec.kind = ListenerKind::tap;
  }
  return spec;
}

Result<bool> register_listener(Context& context, const ListenerSpec& spec) {
  if (!is_valid_name(spec.name)) {
    return fail(
        Code::bad_request,
        quote(spec.name) + " cannot name a listener; use up to 128 letters, digits, '.', '_' and '-'");
  }
  WB_TRY(check_pattern(spec.subject));
  return context.listeners.upsert(normalize_listener_spec(spec, context.policy.installation));
}

Result<Listener> start_reliable_listener(Context& context, const std::string& subject) {
  WB_TRY(check_pattern(subject));
  const ListenerSpec spec{"reliable-" + Id::make().text(), subject, "", ListenerKind::reliable};
  WB_TRY(context.listeners.upsert(spec));
  return context.listeners.find(spec.name);
}

Status remove_listener(Context& context, const Listener& listener, bool should_discard_backlog) {
  if (listener.is_configured)
    return fail(Code::conflict, "the listener " + listener.name + " stands in trading.yaml; remove it there");
  if (listener.kind == ListenerKind::unclaimed)
    return fail(Code::conflict, "unclaimed messages are no listener; give them up instead");
  if (!should_discard_backlog || listener.kind != ListenerKind::certified)
    return context.listeners.remove(listener.id);
  // Messages may arrive between the two steps.
  Status status;
  for (int attempt = 0; attempt < 10; ++attempt) {
    const auto current = WB_TRY(context.listeners.find(listener.name));
    WB_TRY(discard_backlog(context, current));
    status = context.listeners.remove(current.id);
    if (status || status.error().code != Code::backlog_held) break;
  }
  return status;
}

Status wait_for_worker_heartbeats(Context& context, const Listener& listener) {
  // Any later heartbeat extends its worker's leases beyond this time.
  const Time heartbeat_deadline = now() + limits::heartbeat_timeout;
  while (WB_TRY(context.deliveries.has_lease_expiring_between(listener.id, now(), heartbeat_deadline)))
    std::this_thread::sleep_for(Duration(50));
  return {};
}

Result<std::int64_t> discard_backlog(Context& context, const Listener& listener, BacklogPart part) {
  const auto count = WB_TRY(run_batches_until_empty([&] {
    return context.deliveries.discard(listener.id, listener.last_sequence, part,
                                      context.make_delivery_transition_function());
  }));
  if (count > 0) spdlog::warn("listener={} gave up {} messages", listener.name, count);
  return count;
}

Result<std::int64_t> replay_parked(Context& context, const Listener& listener,
                                   const std::vector<std::int64_t>& sequences) {
  // A worker may park a message again at once, so this stops at the number that were parked.
  std::int64_t remaining_count = listener.parked_count;
  return run_batches_until_empty([&]() -> DeliveryUpdates {
    if (remaining_count <= 0) return {};
    auto replayed = WB_TRY(context.deliveries.replay(listener.id, sequences, now(),
                                                     context.make_delivery_transition_function()));
    remaining_count -= std::ssize(replayed);
    return replayed;
  });
}

}  // namespace waybill::engine
