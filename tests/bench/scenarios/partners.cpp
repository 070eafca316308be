#include <fmt/core.h>

#include <fstream>
#include <mutex>

#include "gateway/base/limits.hpp"
#include "tests/bench/api.hpp"
#include "tests/bench/measure.hpp"
#include "transports/http/server.hpp"

namespace waybill::bench {
namespace {

// Returns a distinct certificate for each `number` by overwriting part of its signature, which is not
// verified.
std::string make_certificate_variant(std::string pem, std::size_t number) {
  const auto line_offset = pem.rfind('\n', pem.find("-----END") - 100) + 1;
  return pem.replace(line_offset, 8, fmt::format("{:08}", number));
}

// Configures partners p0, p1, ... on one server. Of the last tenth, half refuse connections and half never
// respond.
std::string make_trading_yaml(std::size_t partner_count, const PartyFiles& server) {
  const auto closed_port_url = fmt::format("https://127.0.0.1:{}", find_free_port());
  const auto pem = read_text_file(server.get_certificate_path());
  std::string partners_yaml;
  std::string agreements_yaml;
  for (std::size_t n = 0; n < partner_count; ++n) {
    const auto url = n < partner_count - partner_count / 10 ? server.get_public_url() + "/well"
                     : n % 2 == 0                           ? server.get_public_url() + "/slow"
                                                            : closed_port_url + "/dead";
    const auto certificate = server.get_directory() / fmt::format("p{}.crt", n);
    std::ofstream(certificate) << make_certificate_variant(pem, n);
    partners_yaml += fmt::format("  p{0}: {{as2_id: P{0}, certificates: [{{certificate: '{1}'}}]}}\n", n,
                                 certificate.string());
    agreements_yaml += fmt::format(
        "  - {{partner: p{}, send: {{transport: as2, url: '{}', trust: '{}/tls.crt', receipt: none}}}}\n", n,
        url, server.get_directory().string());
  }
  return "hosts: {acme: {as2_id: acme, keys: [{certificate: acme.crt, key: acme.key}]}}\n"
         "listeners: {outcomes: {subject: AX.BC.acme.EZComm.INITIATOR.RESPONSE}}\n"
         "partners:\n" +
         partners_yaml + "agreements:\n" + agreements_yaml;
}

const Scenario partners_scenario(
    "partners", "thousands of partners, a tenth of them dead or slow", [](BenchmarkRun& bench) {
      const PartyFiles globex("globex");
      const Gateway gateway(bench, "acme");
      const auto applied_partner_count = bench.apply_scale(5000);
      const auto trading = make_trading_yaml(applied_partner_count, globex);
      bench.report(fmt::format("apply {} partners", applied_partner_count),
                   format_seconds(measure_seconds([&] { gateway.apply_trading(trading); })));

      std::mutex mutex;
      std::vector<std::shared_ptr<ResponseWriter>> pending_responses;
      const auto server = value_or_throw(http::Server::bind({globex.get_public_port()}));
      server->serve([&](const HttpRequest& request, const std::shared_ptr<ResponseWriter>& response_writer) {
        if (request.path == "/well") return response_writer->respond({200});
        const std::scoped_lock lock(mutex);
        pending_responses.push_back(response_writer);
      });
      const auto partner_count = bench.apply_scale(1000);
      const auto healthy_count = partner_count - partner_count / 10;
      gateway.apply_trading(make_trading_yaml(partner_count, globex));
      const auto subject = gateway.make_subject("INITIATOR.REQUEST");
      const auto count = bench.apply_scale(10'000);
      const auto measure_flow = [&] {
        return measure_message_flow(gateway, subject, "toTp=p", gateway, "outcomes", count, 4 * limits::kib,
                                    healthy_count);
      };
      measure_flow();
      const auto baseline_seconds = measure_flow();
      ApiClient api(gateway);
      constexpr std::size_t stuck_messages_per_partner = 10;
      for (std::size_t n = 0; n < (partner_count - healthy_count) * stuck_messages_per_partner; ++n) {
        api.publish(subject, fmt::format("toTp=p{}", healthy_count + n / stuck_messages_per_partner),
                    make_order_document(4 * limits::kib, n));
      }
      const auto degraded_seconds = measure_flow();
      bench.report(fmt::format("send to {} partners, beside {} dead or slow", healthy_count,
                               partner_count - healthy_count),
                   format_rate(count, degraded_seconds),
                   fmt::format("{:.0f}% of their usual rate", 100 * baseline_seconds / degraded_seconds));
      server->stop({});
    });

}  // namespace
}  // namespace waybill::bench
