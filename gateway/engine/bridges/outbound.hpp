#pragma once

#include "gateway/engine/bridges/bridge_context.hpp"
#include "gateway/engine/messaging/delivery_lease.hpp"

namespace waybill::engine {

// The flow from the database to a bus. Confirms a delivery only once the bus has the message or, if the bus
// can lose messages, once its consumers have acknowledged it. Owns one producer connection. Not thread-safe.
class OutboundFlow : NonCopyable {
 public:
  static Result<std::unique_ptr<OutboundFlow>> open(const BridgeContext& bridge_context);
  OutboundFlow(const BridgeContext& bridge_context, std::unique_ptr<BusProducer> producer,
               std::int64_t listener);
  ~OutboundFlow() override;

  Result<Duration> run_once();
  std::string get_warning() const;

 private:
  struct Batch;

  Result<OutboundBusMessage> prepare_message(const Delivery& delivery) const;
  Status check_connection();
  Status send_batch(const std::vector<Delivery>& claimed, Time claimed_at);
  Status transmit_batch(const std::vector<Delivery>& claimed, const DeliveryLease& lease, Batch& batch);
  Status settle_batch(const Batch& batch);
  Status reconcile_broker_state(bool is_idle);
  Status requeue_lost();

  const BridgeContext& bridge_context_;
  DeliveryQueue& deliveries_;
  std::unique_ptr<BusProducer> producer_;
  // Null unless the bus may lose messages.
  BrokerAckTracker* ack_tracker_;
  const std::int64_t listener_id_;
  // Only the node with this role sends, which preserves the message order.
  const std::string leader_role_ = bridge_context_.get_listener_spec().name;
  bool has_requeued_lost_ = false;
  Time next_ack_poll_at_;
  Time next_check_at_;
  // The last failure of a single destination, reported until its message is due again.
  std::string warning_;
  Time warning_until_;
};

}  // namespace waybill::engine
