#include "gateway/base/limits.hpp"
#include "tests/bench/api.hpp"
#include "tests/bench/measure.hpp"

namespace waybill::bench {
namespace {

// Measures from the start of publishing until the responder has the document and the initiator has the
// outcome.
double measure_conversation(ApiClient& initiator, ApiClient& responder, const Gateway& acme,
                            const Gateway& globex, const AgreementYaml& agreement, std::uint64_t size) {
  static std::size_t next_order_number = 0;
  const auto document = make_order_document(size, next_order_number++);
  const auto reply = agreement.operation_type == "notify"
                         ? Stream()
                         : make_order_document(4 * limits::kib, next_order_number++);
  std::vector<PulledMessage> requests;
  std::vector<PulledMessage> outcomes;
  const auto seconds = measure_seconds([&] {
    initiator.publish(acme.make_subject("INITIATOR.REQUEST"), "toTp=globex&operationID=Orders/1.0/Quote",
                      document);
    requests = responder.pull("requests", 1);
    if (reply.size > 0) {
      responder.publish(globex.make_subject("RESPONDER.RESPONSE"),
                        "closure=" + requests[0].fields.get("closure"), reply);
    }
    outcomes = initiator.pull("outcomes", 1);
  });
  check_success(outcomes[0]);
  check(requests[0].size == size && (reply.size == 0 || outcomes[0].size == reply.size),
        "a document changed its size");
  responder.confirm("requests", requests);
  initiator.confirm("outcomes", outcomes);
  return seconds;
}

const Scenario paths_scenario(
    "paths", "a small and a large document over each path between two gateways", [](BenchmarkRun& bench) {
      const std::vector<std::pair<std::string, AgreementYaml>> test_cases{
          {"AS2, synchronous receipt", {}},
          {"AS2, asynchronous receipt", {.send_options = "receipt: async"}},
          {"AS2, compressed", {.send_options = "compress: true"}},
          {"AS2, synchronous reply", {.operation_type = "sync"}},
          {"AS2, asynchronous reply", {.operation_type = "async"}},
          {"HTTPS", {.transport = "https"}},
          {"HTTPS, synchronous reply", {.transport = "https", .operation_type = "sync"}},
          {"HTTPS, asynchronous reply", {.transport = "https", .operation_type = "async"}}};
      const auto large_bytes = bench.apply_scale(100 * limits::mib);
      const Gateway acme(bench, "acme");
      const Gateway globex(bench, "globex");
      ApiClient initiator(acme);
      ApiClient responder(globex);
      for (const auto& test_case : test_cases) {
        const auto& agreement = test_case.second;
        acme.configure_partner(globex, agreement);
        globex.configure_partner(acme, agreement);
        const auto measure_size = [&](std::uint64_t size) {
          return measure_conversation(initiator, responder, acme, globex, agreement, size);
        };
        std::vector<double> durations;
        while (durations.size() < bench.apply_scale(100)) durations.push_back(measure_size(4 * limits::kib));
        bench.report(test_case.first + ", 4 KiB, median", format_seconds(compute_median(durations)),
                     format_size(large_bytes) + " in " + format_seconds(measure_size(large_bytes)));
      }
    });

}  // namespace
}  // namespace waybill::bench
