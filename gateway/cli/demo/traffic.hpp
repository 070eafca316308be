#pragma once

#include <list>
#include <thread>

#include "gateway/cli/demo/demo_gateway.hpp"
#include "gateway/client/listener.hpp"

namespace waybill::cli {

// A simulated private process. Owns a listener and a thread that consumes its messages until destruction.
class DemoConsumer : NonCopyable {
 public:
  explicit DemoConsumer(std::unique_ptr<client::Listener> listener);
  ~DemoConsumer() override { listener_->stop(); }

 private:
  std::unique_ptr<client::Listener> listener_;
  std::jthread thread_;
};

// Exchanges documents of several kinds between the gateways, including one failed send and one parked
// message.
Result<std::list<DemoConsumer>> generate_sample_traffic(const DemoGateway& buyer, const DemoGateway& seller);

}  // namespace waybill::cli
