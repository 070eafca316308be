#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <future>
#include <thread>

#include "gateway/model/field_names.hpp"
#include "tests/bench/api.hpp"
#include "tests/bench/measure.hpp"
#include "transports/files/payload_store.hpp"
#include "transports/jms/connector.hpp"
#include "transports/nats/connector.hpp"

namespace waybill::bench {
namespace {

const std::string bus_root = "AX.BC.acme";

// Owns a broker in its own process group, started by a shell command in a temporary directory.
class BrokerProcess : NonCopyable {
 public:
  explicit BrokerProcess(const std::string& command) {
    const auto shell_command = "exec " + command + " >broker.log 2>&1";
    pid_ = ::fork();
    check(pid_ >= 0, "cannot start a process");
    if (pid_ > 0) return;
    ::setsid();
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (::chdir(temp_directory_.path.c_str()) == 0)
      ::execl("/bin/sh", "sh", "-c", shell_command.c_str(), nullptr);
    ::_exit(EXIT_FAILURE);
  }

  ~BrokerProcess() override {
    ::kill(-pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }

  // Retries `open` until the broker is up.
  template <typename Open>
  auto connect(const Open& open) const {
    for (const auto deadline = now() + std::chrono::minutes(3);; std::this_thread::sleep_for(Duration(200))) {
      auto opened = open();
      if (opened || now() > deadline) return value_or_throw(std::move(opened));
      if (::waitpid(pid_, nullptr, WNOHANG) != 0)
        throw std::runtime_error("the broker ended; tests/run installs it\n" +
                                 read_text_file(temp_directory_.path / "broker.log"));
    }
  }

 private:
  testing::TempDirectory temp_directory_;
  pid_t pid_;
};

// A private process. `publish` sends persistent orders; `consume` acknowledges messages and returns their
// count.
struct BusClient {
  std::function<void(std::size_t first_index, std::size_t count)> publish;
  std::function<std::size_t()> consume;
};

void publish_in_batches(BusProducer& producer, Suffix suffix, std::size_t first_index, std::size_t count) {
  std::vector<OutboundBusMessage> batch;
  for (std::size_t i = 0; i < count; ++i) {
    batch.push_back({{0, Id::make()},
                     "EZComm",
                     suffix,
                     {{field::to, "globex"}, {field::status_code, "200"}},
                     make_order_document(limits::kib, first_index + i)});
    if (std::ssize(batch) < limits::bridge_window_messages && i + 1 < count) continue;
    value_or_throw(producer.send(batch, [] { return Status(); }));
    batch.clear();
  }
}

double measure_round_trips(const BusClient& client, std::size_t first_index, std::size_t count) {
  return measure_seconds([&] {
    auto publishing = std::async(std::launch::async, client.publish, first_index, count);
    auto deadline = now() + std::chrono::minutes(1);
    for (std::size_t consumed_count = 0; consumed_count < count;) {
      const auto batch_count = client.consume();
      if (batch_count > 0) deadline = now() + std::chrono::minutes(1);
      check(now() < deadline, "messages stopped coming");
      consumed_count += batch_count;
    }
    publishing.get();
  });
}

// Each order crosses the bridge twice: inbound as INITIATOR.REQUEST and, once globex has it, outbound as its
// outcome. `make_client` receives the suffix to publish on; with INITIATOR.RESPONSE only the broker is
// measured.
void measure_bridge(BenchmarkRun& bench, const std::string& name, const std::string& bridge,
                    const std::function<BusClient(Suffix)>& make_client, bool has_broker = true) {
  const auto count = bench.apply_scale(10'000);
  const auto warm_up_count = bench.apply_scale(1000);
  const auto measure_suffix = [&](Suffix suffix) {
    const auto client = make_client(suffix);
    measure_round_trips(client, 0, warm_up_count);
    return measure_round_trips(client, warm_up_count, count);
  };
  const auto broker_only_text =
      has_broker ? "; the broker alone: " + format_rate(count, measure_suffix(Suffix::initiator_response))
                 : "";
  const Gateway acme(bench, "acme", "bridges: [" + bridge + "]\n");
  const Gateway globex(bench, "globex");
  acme.configure_partner(globex, {.transport = "https"});
  globex.configure_partner(acme, {.transport = "https"});
  const auto seconds = measure_suffix(Suffix::initiator_request);
  bench.report(name + ": messages across the bridge, half each way", format_rate(2 * count, seconds),
               "1 KiB orders to a partner: " + format_rate(count, seconds) + broker_only_text);
}

void check_outcome(const Fields& fields) {
  check(fields.get(field::status_code) == "200", fields.get(field::details));
}

void measure_jms(BenchmarkRun& bench, const std::string& name, const BrokerProcess& broker,
                 const std::string& url) {
  const testing::TempDirectory temp_directory;
  const auto store = value_or_throw(files::open_payload_store(temp_directory.path));
  const BridgeSettings producer_settings{
      .subject_prefix = bus_root, .urls = {url}, .credentials = Credentials{"erp", "bench"}};
  auto consumer_settings = producer_settings;
  // The bridge's consumer, reconfigured to consume what a gateway publishes.
  consumer_settings.subject_prefix = "unused";
  consumer_settings.destinations = {{"", Suffix::initiator_request, bus_root + ".INITIATOR.RESPONSE"}};
  const auto producer = broker.connect(jms::make_connector(producer_settings, *store).open_producer);
  const auto consumer = value_or_throw(jms::make_connector(consumer_settings, *store).open_consumer());
  value_or_throw(consumer->subscribe());
  const auto consume = [&] {
    const auto messages = value_or_throw(consumer->receive(Duration(200)));
    for (const auto& message : messages) check_outcome(message.fields);
    value_or_throw(consumer->acknowledge(messages));
    return messages.size();
  };
  measure_bridge(bench, name, fmt::format(R"({{kind: jms, url: "{}", user: erp, password: bench}})", url),
                 [&](Suffix suffix) {
                   return BusClient{std::bind_front(publish_in_batches, std::ref(*producer), suffix),
                                    consume};
                 });
}

const Scenario nats_scenario("nats", "the NATS bridge, and nats-server alone", [](BenchmarkRun& bench) {
  const auto port = find_free_port();
  const BrokerProcess broker(
      fmt::format("env PATH=$PATH:/usr/sbin nats-server -a 127.0.0.1 -p {} -js -sd .", port));
  const BridgeSettings settings{.subject_prefix = bus_root,
                                .urls = {fmt::format("nats://127.0.0.1:{}", port)}};
  const auto connector = nats::make_connector(settings);
  const auto producer = broker.connect(connector.open_producer);
  // Opening the consumer creates the inbound stream.
  value_or_throw(connector.open_consumer());
  auto connection = value_or_throw(nats::Connection::open(settings));
  const auto inbox = nats::make_inbox_subject();
  auto outcomes = value_or_throw(connection.subscribe(inbox));
  value_or_throw(
      nats::create_consumer(connection, bus_root, bus_root + ".*.INITIATOR.RESPONSE", "erp", inbox));
  const auto consume = [&]() -> std::size_t {
    const auto message = value_or_throw(outcomes.receive_message(Duration(200)));
    if (!message) return 0;
    check_outcome(message->headers);
    value_or_throw(connection.publish({.subject = message->reply_subject}));
    return 1;
  };
  measure_bridge(
      bench, "NATS", fmt::format(R"({{kind: nats, url: "{}"}})", settings.urls.front()), [&](Suffix suffix) {
        // Purge the messages of the broker-only run, so that the gateway does not have to clean
        // them up.
        if (suffix == Suffix::initiator_request)
          value_or_throw(connection.send_request("$JS.API.STREAM.PURGE.WAYBILL_OUT_AX_BC_acme", ""));
        return BusClient{std::bind_front(publish_in_batches, std::ref(*producer), suffix), consume};
      });
});

const Scenario stomp_scenario("stomp", "the JMS bridge on ActiveMQ, and that alone", [](BenchmarkRun& bench) {
  const auto url = fmt::format("stomp://127.0.0.1:{}", find_free_port());
  const BrokerProcess broker(fmt::format("'{}/activemq' Broker . erp bench {}", WAYBILL_BROKERS, url));
  measure_jms(bench, "STOMP", broker, url);
});

const Scenario amqp_scenario("amqp", "the JMS bridge on RabbitMQ, and that alone", [](BenchmarkRun& bench) {
  const auto port = find_free_port();
  const BrokerProcess broker(fmt::format("'{}/rabbitmq' . erp bench {} {} {}", WAYBILL_BROKERS, port,
                                         find_free_port(), find_free_port()));
  measure_jms(bench, "AMQP", broker, fmt::format("amqp://127.0.0.1:{}", port));
});

const Scenario directory_scenario("directory", "the directory bridge", [](BenchmarkRun& bench) {
  const testing::TempDirectory temp_directory;
  const auto outbox = temp_directory.path / "outbox/EZComm/globex";
  const auto outcomes = temp_directory.path / "outcomes/EZComm/globex";
  for (const auto& directory : {outbox, outcomes}) std::filesystem::create_directories(directory);
  const auto publish = [&](std::size_t first_index, std::size_t count) {
    for (auto i = first_index; i < first_index + count; ++i) {
      std::ofstream(outbox / ".new") << value_or_throw(
          read_all(*make_order_document(limits::kib, i).open(), limits::mib));
      std::filesystem::rename(outbox / ".new", outbox / std::to_string(i));
    }
  };
  const auto consume = [&] {
    std::this_thread::sleep_for(Duration(20));
    std::size_t count = 0;
    for (const auto& entry : std::filesystem::directory_iterator(outcomes)) {
      const auto outcome = read_text_file(entry.path());
      check(outcome.contains(R"("statusCode":"200")"), outcome);
      count += std::filesystem::remove(entry.path()) ? 1 : 0;
    }
    return count;
  };
  measure_bridge(
      bench, "directory",
      fmt::format(R"({{kind: directory, path: "{}", steady_for: 1ms}})", temp_directory.path.string()),
      [&](Suffix) { return BusClient{publish, consume}; }, false);
});

}  // namespace
}  // namespace waybill::bench
