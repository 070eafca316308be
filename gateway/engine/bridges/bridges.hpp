#pragma once

#include "gateway/engine/messaging/publisher.hpp"

namespace waybill {
struct BusConnector;
}

// The lifecycle and health of the bridges to private message buses.
namespace waybill::engine {

struct BridgeHealth {
  std::string name;
  std::string kind;
  bool is_up = false;
  // Why it is down, or a warning while it is up. Never contains credentials.
  std::string reason;
  // When it last went up or down.
  Time changed_at;
};

// Connects private buses to the gateway, each as a publisher and as a certified listener. Owns the bridges;
// each runs one receive thread and one send thread.
class BridgeManager : NonCopyable {
 public:
  BridgeManager(Context& context, Publisher& publisher);
  ~BridgeManager() override;

  // Registers its listener. Only before start(); `settings` must outlive this.
  Status add_bridge(const BridgeSettings& settings, BusConnector connector);
  void start();
  void stop();

  // Call when a listener has new messages.
  void wake_senders();
  std::vector<BridgeHealth> get_health() const;

 private:
  class Bridge;

  Result<BridgeMessage> decode_message(const std::string& bridge_name, Suffix suffix,
                                       BridgeMessage message) const;

  Context& context_;
  const Publisher& publisher_;
  std::vector<std::unique_ptr<Bridge>> bridges_;
};

}  // namespace waybill::engine
