#pragma once

#include "gateway/engine/context.hpp"

// Registration of listeners, and bulk operations on their backlogs.
namespace waybill::engine {

// Converts `spec` to a tap if only the gateway consumes its subject.
ListenerSpec normalize_listener_spec(ListenerSpec spec, const Installation& installation);
// Returns true if the listener is new.
Result<bool> register_listener(Context& context, const ListenerSpec& spec);
Result<Listener> start_reliable_listener(Context& context, const std::string& subject);
Status remove_listener(Context& context, const Listener& listener, bool should_discard_backlog);

// Blocks until each worker with leased messages has sent a heartbeat or lost its leases. A worker that
// replaces a dead one then starts with that one's messages, which preserves the order.
Status wait_for_worker_heartbeats(Context& context, const Listener& listener);

// Both return the number of affected messages.
Result<std::int64_t> discard_backlog(Context& context, const Listener& listener,
                                     BacklogPart part = BacklogPart::all);
Result<std::int64_t> replay_parked(Context& context, const Listener& listener,
                                   const std::vector<std::int64_t>& sequences);

}  // namespace waybill::engine
