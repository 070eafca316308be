#include <fmt/core.h>

#include "tests/bench/as2_load_generator.hpp"

namespace waybill::bench {
namespace {

class EnduranceTest {
 public:
  explicit EnduranceTest(BenchmarkRun& bench) : bench_(bench), gateway_(bench, "acme") {
    gateway_.configure_partner(partner_);
    ApiClient(gateway_).register_listener("erp", "orders");
    ApiClient(gateway_).register_listener("absent", "archive");
    measure_flow();
    measure_receive();
    baseline_flow_seconds_ = measure_flow();
    baseline_receive_seconds_ = measure_receive();
  }

  // Uses messages between private processes, which cause the most churn in the queue tables.
  void run_at_full_load() {
    constexpr int period_count = 10;
    const auto period_seconds = 60 * bench_.scale;
    for (int period = 1; period <= period_count; ++period) {
      std::size_t count = 0;
      double seconds = 0;
      for (; seconds < period_seconds; count += messages_per_iteration_) seconds += measure_flow();
      const auto queue_bytes = std::stoull(gateway_.run_sql("SELECT pg_total_relation_size('deliveries')"));
      bench_.report(fmt::format("full load, minute {}", period), format_rate(count, seconds),
                    fmt::format("memory {}, queue table {}", format_size(gateway_.get_resident_bytes()),
                                format_size(queue_bytes)));
    }
    compare_with_baseline(std::string(trim(gateway_.run_sql("SELECT count(*) FROM conversations"))) +
                          " conversations");
  }

  void build_backlog() {
    const auto backlog_count = bench_.apply_scale(1'000'000);
    std::vector<ApiClient> clients(32, ApiClient(gateway_));
    const auto document = make_order_document(limits::kib, 0);
    parallel_for(clients.size(), backlog_count, [&](std::size_t thread_index, std::size_t) {
      clients[thread_index].publish("archive", "", document);
    });
    compare_with_baseline(fmt::format("a backlog of {} too", backlog_count));
    const auto seconds = measure_seconds(
        [&] { ApiClient(gateway_).consume("absent", messages_per_iteration_, [](const PulledMessage&) {}); });
    bench_.report("  pull and confirm from that backlog", format_rate(messages_per_iteration_, seconds));
  }

 private:
  double measure_flow() const {
    return measure_message_flow(gateway_, "orders", "", gateway_, "erp", messages_per_iteration_,
                                limits::kib);
  }
  double measure_receive() { return load_generator_.measure({messages_per_iteration_ / 5, 32}).seconds; }

  void compare_with_baseline(const std::string& state) {
    const auto report = [&](const std::string& workload, std::size_t count, double seconds,
                            double baseline_seconds) {
      bench_.report(workload + ", with " + state, format_rate(count, seconds),
                    fmt::format("{:.0f}% of the rate when empty", 100 * baseline_seconds / seconds));
    };
    report("publish to confirm", messages_per_iteration_, measure_flow(), baseline_flow_seconds_);
    report("receive 4 KiB", messages_per_iteration_ / 5, measure_receive(), baseline_receive_seconds_);
  }

  BenchmarkRun& bench_;
  const std::size_t messages_per_iteration_ = 5 * bench_.apply_scale(10'000);
  const PartyFiles partner_{"globex"};
  const Gateway gateway_;
  As2LoadGenerator load_generator_{make_as2_target(partner_, gateway_), &gateway_};
  double baseline_flow_seconds_ = 0;
  double baseline_receive_seconds_ = 0;
};

const Scenario endurance_scenario("endurance",
                                  "ten minutes at full load, then a large backlog; needs 25 GiB of disk",
                                  [](BenchmarkRun& bench) {
                                    EnduranceTest endurance_test(bench);
                                    endurance_test.run_at_full_load();
                                    endurance_test.build_backlog();
                                  });

}  // namespace
}  // namespace waybill::bench
