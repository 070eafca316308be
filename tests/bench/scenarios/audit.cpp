#include <fmt/core.h>

#include "gateway/base/limits.hpp"
#include "tests/bench/api.hpp"
#include "tests/bench/measure.hpp"

namespace waybill::bench {
namespace {

const Scenario audit_scenario("audit", "verifying the audit", [](BenchmarkRun& bench) {
  const Gateway gateway(bench, "acme");
  ApiClient(gateway).register_listener("erp", "orders.audited");
  const auto count = bench.apply_scale(50'000);
  measure_message_flow(gateway, "orders.audited", "", gateway, "erp", count, limits::kib);
  std::string verify_output;
  const auto seconds = measure_seconds([&] { verify_output = gateway.verify_audit(); });
  check(verify_output.contains(fmt::format("Checked {} conversations", count)),
        "audit verify said: " + verify_output);
  bench.report("audit verify, conversations of 1 KiB", format_rate(count, seconds));
});

}  // namespace
}  // namespace waybill::bench
