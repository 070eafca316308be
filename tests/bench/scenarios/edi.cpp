#include <fmt/core.h>

#include <future>

#include "gateway/base/limits.hpp"
#include "protocols/mime/base64.hpp"
#include "protocols/x12/x12.hpp"
#include "tests/bench/api.hpp"
#include "tests/bench/measure.hpp"
#include "transports/http/server.hpp"

namespace waybill::bench {
namespace {

constexpr std::string_view edi_trading_template = R"(
hosts:
  acme: {{x12: {{qualifier: ZZ, id: ACME}}}}
partners:
  globex: {{x12: {{qualifier: ZZ, id: GLOBEX}}, login: {{user: globex, password: "{password}"}}}}
agreements:
  - partner: globex
    standard: EDI-X12
    send: {{transport: https, url: "{url}", trust: "{directory}/tls.crt"}}
    receive: [{{transport: https}}]
listeners:
  requests: {{subject: "AX.BC.acme.EDI-X12.RESPONDER.REQUEST"}}
)";

std::string make_order_interchange(std::size_t set_count) {
  std::string text =
      "ISA*00*          *00*          *ZZ*GLOBEX         *ZZ*ACME           "
      "*270102*1200*U*00401*000000001*0*P*>~"
      "GS*PO*GLOBEX*ACME*20270102*1200*1*X*004010~";
  for (std::size_t set_number = 1; set_number <= set_count; ++set_number) {
    text += fmt::format(
        "ST*850*{0:04}~BEG*00*SA*PO-{0}**20270102~REF*DP*038~DTM*002*20270115~"
        "N1*ST*GLOBEX DISTRIBUTION*92*0042~N3*1200 HARBOUR ROAD~N4*PORTLAND*OR*97209~",
        set_number);
    for (std::size_t line_number = 1; line_number <= 3; ++line_number)
      text += fmt::format("PO1*{}*12*EA*9.95*TE*UP*{:012}~PID*F****HEX BOLT M8 ZINC~", line_number,
                          set_number * 3 + line_number);
    text += fmt::format("CTT*3~SE*15*{:04}~", set_number);
  }
  return text + fmt::format("GE*{}*1~IEA*1*000000001~", set_count);
}

void measure_edi_reader(BenchmarkRun& bench, const std::string& text, std::size_t set_count) {
  const auto measure_once = [&] {
    return measure_seconds([&] {
      ViewSource source(text);
      const auto envelopes = value_or_throw(edi::parse_envelopes(source, x12::get_syntax()));
      check(envelopes.collect_errors().empty() &&
                envelopes.interchanges.at(0).groups.at(0).sets.size() == set_count,
            "the interchange was misread");
    });
  };
  const auto seconds =
      compute_median({measure_once(), measure_once(), measure_once(), measure_once(), measure_once()});
  bench.report("read and check " + format_size(text.size()) + " of X12",
               fmt::format("{:.0f} MB a second", static_cast<double>(text.size()) / seconds / 1e6),
               "on one core");
}

void measure_edi_split(BenchmarkRun& bench, const std::string& text, std::size_t set_count) {
  const PartyFiles partner("globex");
  std::promise<std::string> acknowledgment;
  std::once_flag first_request_flag;
  const auto server = value_or_throw(http::Server::bind({partner.get_public_port()}));
  server->serve([&](const HttpRequest& request, const std::shared_ptr<ResponseWriter>& response_writer) {
    auto body = value_or_throw(read_all(*request.body, text.size() + limits::kib));
    std::call_once(first_request_flag, [&] { acknowledgment.set_value(std::move(body)); });
    response_writer->respond({200});
  });
  const Gateway gateway(bench, "acme");
  gateway.apply_trading(fmt::format(
      fmt::runtime(edi_trading_template), fmt::arg("password", partner.get_admin_token()),
      fmt::arg("url", partner.get_public_url()), fmt::arg("directory", partner.get_directory().string())));
  HttpConnection connection(gateway.get_public_url());
  const Fields auth_headers{
      {"Authorization", "Basic " + mime::to_base64("globex:" + partner.get_admin_token())}};
  auto ack_future = acknowledgment.get_future();
  const auto seconds = measure_seconds([&] {
    const auto request_header =
        connection.format_request_header("POST", "/EZComm", auth_headers, text.size());
    check(connection.send_request(request_header, Stream::of(text)).status == 200,
          "the interchange was refused");
    check(ack_future.wait_for(std::chrono::minutes(5)) == std::future_status::ready, "no 997 came");
  });
  check(ack_future.get().contains(fmt::format("AK9*A*{0}*{0}*{0}~", set_count)),
        "the 997 does not accept every set");
  ApiClient api(gateway);
  check(api.get_backlog_count("requests") == set_count,
        "the listener does not have one message for each set");
  bench.report(fmt::format("split, store and acknowledge {} sets", set_count), format_seconds(seconds),
               "peak memory " + format_size(gateway.get_peak_memory_bytes()));
  bench.report("pull and confirm them", format_rate(set_count, measure_seconds([&] {
                                                      api.consume("requests", set_count,
                                                                  [](const PulledMessage&) {});
                                                    })));
}

const Scenario edi_scenario("edi", "the X12 reader, and one interchange of 100,000 orders",
                            [](BenchmarkRun& bench) {
                              const auto set_count = bench.apply_scale(100'000);
                              const auto text = make_order_interchange(set_count);
                              measure_edi_reader(bench, text, set_count);
                              measure_edi_split(bench, text, set_count);
                            });

}  // namespace
}  // namespace waybill::bench
