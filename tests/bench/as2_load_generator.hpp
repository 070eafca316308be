#pragma once

#include "gateway/base/limits.hpp"
#include "tests/bench/api.hpp"
#include "tests/bench/as2_sender.hpp"
#include "tests/bench/measure.hpp"

namespace waybill::bench {

struct LoadOptions {
  std::size_t message_count;
  std::size_t connection_count;
  bool should_reconnect = false;
};

struct Timing {
  double seconds = 0;
  std::vector<double> latencies;
  double gateway_cpu_seconds = 0;
  double generator_cpu_seconds = 0;
};

// Sends small messages to an AS2 server and times them. `gateway` is null for an external server.
class As2LoadGenerator {
 public:
  As2LoadGenerator(const As2Target& target, const Gateway* gateway) : sender_(target), gateway_(gateway) {}

  // Packages the messages before the timed section, and verifies every MDN after it.
  Timing measure(LoadOptions load) {
    std::vector<As2Message> messages(load.message_count);
    parallel_for(get_core_count(), load.message_count, [&](std::size_t, std::size_t index) {
      messages[index] = sender_.package_message(make_order_document(4 * limits::kib, sent_count_ + index));
    });
    std::vector<HttpResponse> responses(load.message_count);
    std::vector<HttpConnection> connections(load.connection_count, HttpConnection(sender_.target().url));
    Timing timing{0, std::vector<double>(load.message_count), -get_gateway_cpu_seconds(),
                  -get_generator_cpu_seconds()};
    timing.seconds = measure_seconds([&] {
      parallel_for(
          load.connection_count, load.message_count, [&](std::size_t thread_index, std::size_t index) {
            timing.latencies[index] = measure_seconds([&] {
              responses[index] = connections[thread_index].send_request(messages[index].request_prefix);
            });
            if (load.should_reconnect) connections[thread_index].disconnect();
          });
    });
    timing.gateway_cpu_seconds += get_gateway_cpu_seconds();
    timing.generator_cpu_seconds += get_generator_cpu_seconds();

    parallel_for(get_core_count(), load.message_count, [&](std::size_t, std::size_t index) {
      sender_.check_mdn(messages[index], responses[index]);
    });
    sent_count_ += load.message_count;
    check(!gateway_ || ApiClient(*gateway_).get_backlog_count("requests") == sent_count_,
          "not every receipt has its delivery");
    return timing;
  }

 private:
  double get_gateway_cpu_seconds() const { return gateway_ ? gateway_->get_cpu_seconds() : 0; }
  static double get_generator_cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

  As2Sender sender_;
  const Gateway* gateway_;
  std::size_t sent_count_ = 0;
};

}  // namespace waybill::bench
