#include "gateway/base/limits.hpp"
#include "tests/bench/api.hpp"
#include "tests/bench/measure.hpp"

namespace waybill::bench {
namespace {

const Scenario relay_scenario("relay", "publish, send by AS2 to a second Waybill, pull and confirm there",
                              [](BenchmarkRun& bench) {
                                const Gateway acme(bench, "acme");
                                const Gateway globex(bench, "globex");
                                acme.configure_partner(globex);
                                globex.configure_partner(acme);
                                const auto measure_flow = [&](std::size_t count) {
                                  const auto seconds = measure_message_flow(
                                      acme, acme.make_subject("INITIATOR.REQUEST"), "toTp=globex", globex,
                                      "requests", count, 4 * limits::kib);
                                  ApiClient(acme).consume("outcomes", count, check_success);
                                  return seconds;
                                };
                                measure_flow(bench.apply_scale(500));
                                const auto count = bench.apply_scale(8000);
                                bench.report("relay 4 KiB through two gateways",
                                             format_rate(count, measure_flow(count)), "publish to confirm");
                              });

}  // namespace
}  // namespace waybill::bench
