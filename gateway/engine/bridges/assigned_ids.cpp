#include "gateway/engine/bridges/assigned_ids.hpp"

#include <ranges>

namespace waybill::engine {
namespace {

// How long a broker may take to persist an acknowledgment.
constexpr std::chrono::seconds acknowledgment_persist_time{5};
// A connection that has been up for this long has received the redeliveries of earlier connections.
constexpr std::chrono::minutes receipt_lifetime{10};

}  // namespace

Status AssignedIds::begin_connection() {
  // The previous connection failed, perhaps with the broker, which may have lost its last acknowledgments.
  const auto in_doubt = std::views::values(recently_acknowledged_);
  WB_TRY(receipts_.insert(bridge_name_, connection_id_, {in_doubt.begin(), in_doubt.end()}, true, now()));
  recently_acknowledged_.clear();
  unacknowledged_.clear();
  connection_id_ = Id::make();
  next_cleanup_at_ = now() + receipt_lifetime;
  return {};
}

Status AssignedIds::assign_ids(std::vector<InboundBusMessage>& bus_messages) {
  auto anonymous_messages = bus_messages | std::views::filter(&InboundBusMessage::is_anonymous);
  std::vector<std::string> redelivered_digests;
  for (const auto& bus_message : anonymous_messages) {
    if (bus_message.is_redelivered) redelivered_digests.push_back(bus_message.id);
  }
  std::multimap<std::string, Id> existing_ids;
  for (const auto& receipt :
       WB_TRY(receipts_.take_over(bridge_name_, connection_id_, redelivered_digests, now())))
    existing_ids.emplace(receipt.digest, receipt.id);

  std::vector<BridgeReceipt> new_receipts;
  for (auto& bus_message : anonymous_messages) {
    const auto existing_entry = bus_message.is_redelivered ? existing_ids.extract(bus_message.id)
                                                           : decltype(existing_ids)::node_type();
    const BridgeReceipt receipt{existing_entry ? existing_entry.mapped() : Id::make(), bus_message.id};
    if (!existing_entry) new_receipts.push_back(receipt);
    bus_message.id = receipt.id.text();
    unacknowledged_.emplace(bus_message.id, receipt);
  }
  return receipts_.insert(bridge_name_, connection_id_, new_receipts, false, now());
}

Status AssignedIds::release_ids(const std::vector<InboundBusMessage>& acknowledged) {
  std::vector<BridgeReceipt> released;
  for (const auto& bus_message : acknowledged) {
    if (bus_message.is_anonymous) released.push_back(unacknowledged_.extract(bus_message.id).mapped());
  }
  for (const auto& receipt : released) recently_acknowledged_.emplace_back(now(), receipt);
  return receipts_.remove(connection_id_, released);
}

Status AssignedIds::remove_expired() {
  while (!recently_acknowledged_.empty() &&
         recently_acknowledged_.front().first + acknowledgment_persist_time < now())
    recently_acknowledged_.pop_front();
  if (now() < next_cleanup_at_) return {};
  next_cleanup_at_ = now() + receipt_lifetime;
  return receipts_.remove_stale(bridge_name_, connection_id_, now() - receipt_lifetime);
}

}  // namespace waybill::engine
