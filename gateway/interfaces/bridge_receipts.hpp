#pragma once

#include <vector>

#include "gateway/base/id.hpp"
#include "gateway/base/stream.hpp"
#include "gateway/base/time.hpp"

// The database interface for the ids that bridges assign to broker messages that have none. Calls block and
// are thread-safe.
namespace waybill {

// Lasts from before a message's commit until after its acknowledgment, so that a redelivery gets the same id.
struct BridgeReceipt {
  Id id;
  // The digest of the message's content. Identical messages share it, and are interchangeable.
  std::string digest;
};

class BridgeReceipts : public NonCopyable {
 public:
  // `acknowledged` receipts are those whose acknowledgment the broker may have lost.
  virtual Status insert(const std::string& bridge, Id connection, const std::vector<BridgeReceipt>& receipts,
                        bool acknowledged, Time now) = 0;
  // Moves at most one receipt of another connection to `connection` for each element of `digests`,
  // unacknowledged ones first.
  virtual Result<std::vector<BridgeReceipt>> take_over(const std::string& bridge, Id connection,
                                                       const std::vector<std::string>& digests, Time now) = 0;
  virtual Status remove(Id connection, const std::vector<BridgeReceipt>& receipts) = 0;
  // Removes the receipts of other connections that were last written before `before`.
  virtual Status remove_stale(const std::string& bridge, Id connection, Time before) = 0;
};

}  // namespace waybill
