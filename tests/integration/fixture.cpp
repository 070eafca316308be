#include "tests/integration/fixture.hpp"

#include <thread>

#include "db/embedded/postgres.hpp"
#include "db/sql/pool.hpp"
#include "transports/curl/http_client.hpp"
#include "transports/files/payload_store.hpp"

namespace waybill::testing {

bool wait_until(const std::function<bool()>& condition) {
  for (const Time deadline = now() + std::chrono::minutes(1); now() < deadline;) {
    if (condition()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return false;
}

TestNode::TestNode(const std::string& connection_string, const std::filesystem::path& payload_directory)
    : store(get_value(files::open_payload_store(payload_directory))),
      database(get_value(db::Database::open(connection_string, messaging, *store))),
      audit(get_value(db::Audit::open(database, std::string(32, 'k'), *store))),
      http(curl::make_http_client()),
      cluster(*database.cluster, *store,
              {.id = Id::make(),
               .name = Id::make().text(),
               .state = NodeState::active,
               .started_at = get_wall_time()}),
      context({*database.conversations, *database.edi, *database.jobs, *database.listeners,
               *database.deliveries, *store, *http, cluster},
              {{"AX.BC", "BC-ACME"}, messaging}, "https://acme.example"),
      inbound_service(context, conversation_watcher, payload_directory) {}

void TestNode::configure(const std::map<std::string, SendSettings>& partners) {
  TradingConfig trading_config;
  auto& host = trading_config.hosts["acme"];
  host.name = host.storage_name = "acme";
  for (auto [name, send_settings] : partners) {
    auto& partner = trading_config.partners[name];
    partner.name = partner.storage_name = name;
    send_settings.transport = Transport::https;
    trading_config.agreements.push_back({.host = "acme",
                                         .partner = name,
                                         .standard = std::string(any_document_standard),
                                         .send = send_settings,
                                         .operations = {{std::string(default_operation), {}}}});
  }
  context.set_trading_config(std::move(trading_config));
}

Result<engine::PendingPublish> TestNode::submit(const std::string& subject, const Fields& fields,
                                                std::string payload) const {
  return publisher.submit(subject, fields, *Stream::of(std::move(payload)).open());
}

Result<engine::PublishResult> TestNode::publish(const std::string& subject, const Fields& fields,
                                                std::string payload) const {
  return WB_TRY(submit(subject, fields, std::move(payload)))();
}

Listener TestNode::add_listener(const std::string& name, const std::string& subject) const {
  get_value(database.listeners->upsert({name, subject}));
  return get_value(database.listeners->find(name));
}

std::string TestNode::query_scalar(const std::string& sql) const {
  const auto values = get_value(database.pool->select(&db::Row::read_string, sql));
  return values.empty() ? "" : values.front();
}

std::string DatabaseTest::create_database() {
  static const TempDirectory data_directory;
  static const auto server = get_value(db::EmbeddedPostgres::start(data_directory.path));
  static int database_count = 0;
  const auto name = "test_" + std::to_string(++database_count);
  db::Session(server->get_connection_string()).execute_script("CREATE DATABASE " + name);
  return server->get_connection_string() + " dbname=" + name;
}

}  // namespace waybill::testing
