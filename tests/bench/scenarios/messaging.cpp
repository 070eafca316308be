#include <fmt/core.h>

#include <future>
#include <thread>

#include "gateway/base/limits.hpp"
#include "tests/bench/api.hpp"
#include "tests/bench/measure.hpp"

namespace waybill::bench {
namespace {

constexpr const char* private_subject = "orders.new";

double measure_delivery_latency(ApiClient& publisher, ApiClient& listener, std::size_t order_number) {
  using Clock = std::chrono::steady_clock;
  const auto document = make_order_document(limits::kib, order_number);
  auto receive_time_future = std::async(std::launch::async, [&] {
    const auto messages = listener.pull("erp", 1);
    const auto receive_time = Clock::now();
    listener.confirm("erp", messages);
    return receive_time;
  });
  // Lets the pull start waiting, and the gateway become idle.
  std::this_thread::sleep_for(Duration(20));
  const auto start = Clock::now();
  publisher.publish(private_subject, "", document);
  return std::chrono::duration<double>(receive_time_future.get() - start).count();
}

const Scenario messaging_scenario(
    "messaging", "certified messages between private processes", [](BenchmarkRun& bench) {
      const Gateway gateway(bench, "acme");
      ApiClient publisher(gateway);
      ApiClient listener(gateway);
      listener.register_listener("erp", private_subject);
      const auto measure_flow = [&](std::size_t count) {
        return measure_message_flow(gateway, private_subject, "", gateway, "erp", count, limits::kib);
      };
      measure_flow(bench.apply_scale(2000));
      const auto count = bench.apply_scale(50'000);
      bench.report("publish 1 KiB, pull and confirm", format_rate(count, measure_flow(count)),
                   "32 publishers, one listener");

      std::vector<double> latencies;
      while (latencies.size() < bench.apply_scale(200))
        latencies.push_back(measure_delivery_latency(publisher, listener, latencies.size()));
      bench.report("publish 1 KiB to a waiting listener, median", format_seconds(compute_median(latencies)),
                   "when idle");

      const auto other_listener_count = bench.apply_scale(10'000);
      const auto registration_seconds = measure_seconds([&] {
        for (std::size_t n = 0; n < other_listener_count; ++n)
          listener.register_listener(fmt::format("other{}", n), fmt::format("*.region{}.>", n));
      });
      bench.report(fmt::format("publish 1 KiB beside {} other listeners", other_listener_count),
                   format_rate(count, measure_flow(count)),
                   "registered at " + format_rate(other_listener_count, registration_seconds));
    });

}  // namespace
}  // namespace waybill::bench
