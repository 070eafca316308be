#include "gateway/engine/messaging/delivery_lease.hpp"

namespace waybill::engine {
namespace {

// Covers clock skew between nodes, and the time between a check and its side effect.
constexpr std::chrono::seconds lease_safety_margin{1};

}  // namespace

DeliveryLease::DeliveryLease(DeliveryQueue& deliveries, std::vector<DeliveryId> ids, Time claimed_at,
                             Duration duration)
    : deliveries_(deliveries),
      ids_(std::move(ids)),
      duration_(duration),
      expires_at_(claimed_at + duration) {}

Status DeliveryLease::renew() {
  const Time until = now() + duration_;
  const auto extended = WB_TRY(deliveries_.extend_leases(ids_, until));
  expires_at_ = extended.size() == ids_.size() ? until : Time();
  return check();
}

Status DeliveryLease::check() const {
  if (now() + lease_safety_margin < expires_at_.load()) return {};
  return make_transient_error(Code::unavailable,
                              "the lease on " + std::to_string(ids_.size()) +
                                  " messages ended before they were sent; they will be claimed again");
}

}  // namespace waybill::engine
