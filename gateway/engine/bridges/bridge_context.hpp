#pragma once

#include "gateway/engine/messaging/publisher.hpp"
#include "gateway/interfaces/bridge.hpp"
#include "protocols/formats/formats.hpp"

namespace waybill::engine {

// The dependencies and settings shared by both directions of one bridge. Owns only `connector` and `format`.
struct BridgeContext {
  Context& context;
  const Publisher& publisher;
  const BridgeSettings& settings;
  BusConnector connector;
  formats::Settings format;

  // The same on every node and after every restart.
  ListenerSpec get_listener_spec() const {
    return {"bridge-" + settings.name, settings.subject_prefix + ".>", "The bridge " + settings.name};
  }
};

// Runs `task` on another thread, and calls `heartbeat` once per second until it finishes.
template <typename Task, typename Heartbeat>
auto run_with_heartbeat(Task task, Heartbeat heartbeat) {
  // If no thread can be created, get() runs it on this one.
  auto future = std::async(std::launch::async | std::launch::deferred, std::move(task));
  while (future.wait_for(std::chrono::seconds(1)) == std::future_status::timeout) heartbeat();
  return future.get();
}

}  // namespace waybill::engine
