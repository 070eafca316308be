#pragma once

#include <atomic>

#include "gateway/interfaces/listeners.hpp"

namespace waybill::engine {

// This node's view of its lease on claimed deliveries, which it checks before each side effect. Thread-safe.
class DeliveryLease {
 public:
  // `claimed_at` is the time before the claim was sent, since its response may have been delayed.
  DeliveryLease(DeliveryQueue& deliveries, std::vector<DeliveryId> ids, Time claimed_at, Duration duration);

  // Fails if another node has claimed or settled any of the deliveries.
  Status renew();
  // Makes no database call.
  Status check() const;

 private:
  DeliveryQueue& deliveries_;
  const std::vector<DeliveryId> ids_;
  const Duration duration_;
  std::atomic<Time> expires_at_;
};

}  // namespace waybill::engine
