#include <fmt/core.h>

#include <thread>

#include "tests/bench/gateway.hpp"
#include "tests/bench/measure.hpp"

namespace waybill::bench {
namespace {

const Scenario idle_scenario(
    "idle", "the time to start, and the cost of doing nothing", [](BenchmarkRun& bench) {
      Gateway gateway(bench, "acme");
      gateway.configure_partner(PartyFiles("globex"));
      bench.report("start, until ready", format_seconds(gateway.restart()), "with its embedded database");
      const auto initial_cpu_seconds = gateway.get_cpu_seconds();
      const auto seconds =
          measure_seconds([&] { std::this_thread::sleep_for(Duration(bench.apply_scale(10'000))); });
      bench.report(
          "idle",
          fmt::format("{:.2f}% of a core", 100 * (gateway.get_cpu_seconds() - initial_cpu_seconds) / seconds),
          format_size(gateway.get_resident_bytes()));
    });

}  // namespace
}  // namespace waybill::bench
