#pragma once

#include "gateway/engine/bridges/assigned_ids.hpp"
#include "gateway/engine/bridges/bridge_context.hpp"

namespace waybill::engine {

// The flow from a bus to the database. Acknowledges a message only after the commit that accepts or rejects
// it. Owns one consumer connection. Not thread-safe.
class InboundFlow : NonCopyable {
 public:
  static Result<std::unique_ptr<InboundFlow>> open(const BridgeContext& bridge_context,
                                                   AssignedIds& assigned_ids);
  InboundFlow(const BridgeContext& bridge_context, AssignedIds& assigned_ids,
              std::unique_ptr<BusConsumer> consumer)
      : bridge_context_(bridge_context), assigned_ids_(assigned_ids), consumer_(std::move(consumer)) {}

  Result<Duration> run_once();
  std::string get_warning() const;

 private:
  // Empty if messages are to be received.
  std::string get_pause_reason() const;
  void defer_to_preserve_order(std::vector<InboundBusMessage>& batch);
  bool is_window_blocked() const;
  Status publish_batch(std::vector<InboundBusMessage> batch, WatermarkMode watermarks);

  const BridgeContext& bridge_context_;
  AssignedIds& assigned_ids_;
  std::unique_ptr<BusConsumer> consumer_;
  bool is_subscribed_ = false;
  // Messages that cannot be committed yet, oldest first.
  std::vector<InboundBusMessage> deferred_messages_;
  Time retry_at_;
  // Ignoring the watermarks did not free the window, so the next attempt waits for `retry_at_`.
  bool last_retry_failed_ = false;
};

}  // namespace waybill::engine
