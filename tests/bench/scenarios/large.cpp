#include <fcntl.h>
#include <fmt/core.h>

#include <atomic>

#include "gateway/base/limits.hpp"
#include "tests/bench/api.hpp"
#include "tests/bench/as2_sender.hpp"
#include "tests/bench/measure.hpp"
#include "transports/files/file.hpp"
#include "transports/http/server.hpp"

namespace waybill::bench {
namespace {

double measure_synced_write(const Stream& document) {
  const testing::TempDirectory temp_directory;
  const auto file = value_or_throw(files::File::open(temp_directory.path / "plain", O_WRONLY | O_CREAT));
  const auto source = document.open();
  return measure_seconds([&] {
    for (auto chunk = value_or_throw(source->next()); !chunk.empty(); chunk = value_or_throw(source->next()))
      value_or_throw(file->append(chunk));
    value_or_throw(file->sync());
  });
}

struct LargeTransfer {
  BenchmarkRun& bench;
  Stream document;
  double baseline_seconds;

  void report(std::string_view workload, double seconds, const Gateway& gateway) const {
    bench.report(fmt::format("{} {}", workload, format_size(document.size)), format_seconds(seconds),
                 fmt::format("{:.1f} times a plain write; peak memory {}", seconds / baseline_seconds,
                             format_size(gateway.get_peak_memory_bytes())));
  }

  void measure_receive(const PartyFiles& partner) const {
    const Gateway gateway(bench, "acme");
    gateway.configure_partner(partner);
    const As2Sender sender(make_as2_target(partner, gateway));
    const auto message = sender.package_message(document);
    HttpResponse response;
    const auto seconds = measure_seconds([&] {
      response =
          HttpConnection(sender.target().url).send_request(message.request_prefix, message.body_stream);
    });
    sender.check_mdn(message, response);
    report("receive", seconds, gateway);
  }

  // The partner only counts the bytes, so that only the sender is measured. It returns no MDN.
  void measure_send(const PartyFiles& partner) const {
    std::atomic<std::uint64_t> received_bytes = 0;
    const auto server = value_or_throw(http::Server::bind({partner.get_public_port()}));
    server->serve([&](const HttpRequest& request, const std::shared_ptr<ResponseWriter>& response_writer) {
      while (const auto size = value_or_throw(request.body->next()).size()) received_bytes += size;
      response_writer->respond({200});
    });
    const Gateway gateway(bench, "acme");
    gateway.configure_partner(partner, {.send_options = "receipt: none"});
    ApiClient api(gateway);
    const auto publish_seconds = measure_seconds(
        [&] { api.publish(gateway.make_subject("INITIATOR.REQUEST"), "toTp=globex", document); });
    const auto send_seconds = measure_seconds([&] { check_success(api.pull("outcomes", 1)[0]); });
    check(received_bytes > document.size, "less than the document arrived");
    report("publish", publish_seconds, gateway);
    report("then sign, encrypt and send", send_seconds, gateway);
  }
};

const Scenario large_message_scenario(
    "large", "one AS2 message of 1 GiB, received and sent, beside a plain write", [](BenchmarkRun& bench) {
      const auto document = make_order_document(bench.apply_scale(limits::gib), 0);
      const LargeTransfer transfer{
          bench, document,
          compute_median({measure_synced_write(document), measure_synced_write(document),
                          measure_synced_write(document)})};
      bench.report("a plain synced write of " + format_size(document.size),
                   format_seconds(transfer.baseline_seconds), "the median of three");
      const PartyFiles partner("globex");
      transfer.measure_receive(partner);
      transfer.measure_send(partner);
    });

}  // namespace
}  // namespace waybill::bench
