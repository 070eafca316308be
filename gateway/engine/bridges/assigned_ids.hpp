#pragma once

#include <deque>
#include <map>

#include "gateway/interfaces/bridge.hpp"
#include "gateway/interfaces/bridge_receipts.hpp"

namespace waybill::engine {

// Assigns a unique id to each message that has none. Content cannot distinguish a redelivery from an
// identical new message, so a message is a duplicate only if the broker marks it as redelivered and an
// earlier connection left an identical one unacknowledged. Not thread-safe; it outlives the bridge's
// connections.
class AssignedIds {
 public:
  AssignedIds(BridgeReceipts& receipts, std::string bridge_name)
      : receipts_(receipts), bridge_name_(std::move(bridge_name)) {}

  // Call before a new connection receives any message.
  Status begin_connection();
  // Replaces the digests of anonymous messages by ids.
  Status assign_ids(std::vector<InboundBusMessage>& bus_messages);
  // Call after the acknowledgments have been written.
  Status release_ids(const std::vector<InboundBusMessage>& acknowledged);
  // Call periodically while the connection is up.
  Status remove_expired();

 private:
  BridgeReceipts& receipts_;
  const std::string bridge_name_;
  Id connection_id_;
  std::map<std::string, BridgeReceipt> unacknowledged_;
  // With the time of each acknowledgment, oldest first.
  std::deque<std::pair<Time, BridgeReceipt>> recently_acknowledged_;
  Time next_cleanup_at_;
};

}  // namespace waybill::engine
