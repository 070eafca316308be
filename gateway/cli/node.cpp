#include "gateway/cli/node.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <climits>

#include "db/admin/stores.hpp"
#include "db/audit/audit.hpp"
#include "db/backup/restore_state.hpp"
#include "db/database.hpp"
#include "db/embedded/postgres.hpp"
#include "gateway/api/api.hpp"
#include "gateway/base/limits.hpp"
#include "gateway/cli/payload_store_factory.hpp"
#include "gateway/config/files.hpp"
#include "gateway/console/console.hpp"
#include "gateway/engine/cluster/join.hpp"
#include "gateway/engine/monitoring/monitoring_service.hpp"
#include "gateway/engine/suspension.hpp"
#include "protocols/cms/vault.hpp"
#include "transports/curl/http_client.hpp"
#include "transports/curl/remote/client_factory.hpp"
#include "transports/directory/connector.hpp"
#include "transports/http/server.hpp"
#include "transports/jms/connector.hpp"
#include "transports/nats/connector.hpp"

namespace waybill::cli {
namespace {

std::string make_base_url(const ListenSettings& listen_settings, std::uint16_t port_number) {
  std::string host = listen_settings.address == "0.0.0.0" || listen_settings.address == "::"
                         ? "localhost"
                         : listen_settings.address;
  if (host.contains(':')) host = '[' + host + ']';
  return fmt::format("{}://{}:{}", listen_settings.tls ? "https" : "http", host, port_number);
}

ClusterMember make_cluster_member(std::uint16_t private_port) {
  std::array<char, HOST_NAME_MAX + 1> host_name{};
  ::gethostname(host_name.data(), host_name.size() - 1);
  return {.id = Id::make(),
          .name = fmt::format("{}:{}", host_name.data(), private_port),
          .version = WAYBILL_VERSION,
          .started_at = get_wall_time()};
}

// A new master key is generated only for a database that has none yet.
Result<std::unique_ptr<Vault>> open_master_key(const std::filesystem::path& file, db::Database& database) {
  std::error_code ignored_error;
  if (!std::filesystem::exists(file, ignored_error)) {
    if (WB_TRY(db::Audit::has_key(database))) {
      return fail(Code::configuration, "the database's audit and secrets are under a key, and the key_file " +
                                           quote(file.string()) +
                                           " is missing; restore it, or copy it from another node");
    }
    const auto key = WB_TRY(cms::generate_master_key());
    WB_TRY(config::create_file(file, key, config::private_file_mode));
  }
  const auto key = config::read_file(file, limits::kib);
  auto vault = key ? cms::open_vault(*key) : std::unexpected(key.error());
  if (!vault)
    return fail(Code::configuration,
                "the key_file " + quote(file.string()) + " cannot be used: " + vault.error().message);
  return vault;
}

BusConnector make_bus_connector(const BridgeSettings& settings, BlobStore& store) {
  auto connector = settings.kind == BridgeKind::nats  ? nats::make_connector(settings)
                   : settings.kind == BridgeKind::jms ? jms::make_connector(settings, store)
                                                      : directory::make_connector(settings);
  connector.open_input_file = std::bind_front(directory::open_input_file, settings.input_directories);
  return connector;
}

// The members are declared in dependency order, and so are destroyed in reverse.
class NodeImpl final : public Node {
 public:
  explicit NodeImpl(NodeSettings settings) : settings_(std::move(settings)) {}

  ~NodeImpl() override {
    if (is_serving_) drain();
  }

  Status open() {
    // Bind first: a port in use is the most common startup failure, and the fastest to detect.
    public_server_ = WB_TRY(http::Server::bind({settings_.public_port, true}));
    private_server_ = WB_TRY(http::Server::bind({settings_.private_port}));
    if (settings_.database_url.empty()) postgres_ = WB_TRY(db::EmbeddedPostgres::start(settings_.data_dir));
    payload_store_ = WB_TRY(open_configured_payload_store(settings_));
    database_ =
        WB_TRY(db::Database::open(postgres_ ? postgres_->get_connection_string() : settings_.database_url,
                                  settings_.messaging, *payload_store_));
    WB_TRY(database_.cluster->run_exclusively([this] { return open_vault_and_join_cluster(); }));

    const engine::EngineDependencies dependencies{
        *database_.conversations, *database_.edi,  *database_.jobs, *database_.listeners,
        *database_.deliveries,    *payload_store_, *http_client_,   *cluster_};
    engine_ = std::make_unique<engine::Engine>(dependencies, settings_, get_public_url());
    suspension_ = WB_TRY(engine::Suspension::start(*suspension_store_, engine_->context));
    config_manager_ = WB_TRY(api::ConfigManager::start(*database_.revisions, *vault_, *engine_));
    account_store_ = db::make_account_store(*database_.pool, vault_->derive_key("audit"));
    report_store_ = db::make_report_store(*database_.pool);
    authenticator_ = std::make_unique<api::Authenticator>(*account_store_, settings_);
    for (const auto& bridge : settings_.bridges)
      WB_TRY(engine_->bridges.add_bridge(*bridge, make_bus_connector(*bridge, *payload_store_)));
    monitoring_service_ = WB_TRY(engine::MonitoringService::start(
        engine_->context, {*audit_.trail, *audit_.retention, *audit_.monitoring, *remote_client_factory_},
        settings_));
    engine_->start({*remote_client_factory_, *database_.poll_store, *database_.upload_store});
    public_server_->serve(api::make_public_handler(*engine_));
    private_server_->serve(console::make_console_handler(
        api::make_private_handler({settings_, *engine_, *config_manager_, *authenticator_, *report_store_,
                                   *monitoring_service_, *suspension_})));
    is_serving_ = true;
    return {};
  }

  std::string get_public_url() const override {
    return settings_.public_url.empty() ? make_base_url(settings_.public_port, public_server_->get_port())
                                        : settings_.public_url;
  }

  std::string get_private_url() const override {
    return make_base_url(settings_.private_port, private_server_->get_port());
  }

 private:
  Status open_vault_and_join_cluster() {
    vault_ = WB_TRY(open_master_key(settings_.key_file, database_));
    audit_ = WB_TRY(db::Audit::open(database_, vault_->derive_key("audit"), *payload_store_));
    suspension_store_ = WB_TRY(db::open_suspension_store(*database_.pool));
    cluster_ = WB_TRY(engine::join_cluster(*database_.cluster, *payload_store_, settings_,
                                           make_cluster_member(private_server_->get_port())));
    return {};
  }

  // The private port and the bridges stop last: they carry the responses that in-flight requests are waiting
  // for.
  void drain() {
    // Extra time to send a response to clients that are still waiting at the deadline.
    constexpr Duration final_response_timeout = std::chrono::seconds(1);
    const Time deadline = now() + settings_.drain_timeout;
    spdlog::info("stopping; what is in flight has {} to finish", format_duration(settings_.drain_timeout));
    cluster_->set_state(NodeState::draining);
    // Deferred only if no thread can be created; an exception here would end the process.
    const auto public_server_stopped = std::async(std::launch::async | std::launch::deferred, [&] {
      public_server_->stop(settings_.drain_timeout + 2 * final_response_timeout);
    });
    engine_->begin_shutdown(deadline);
    if (public_server_stopped.wait_until(deadline) == std::future_status::deferred)
      public_server_stopped.wait();
    engine_->wait_until_idle();
    engine_->close();
    private_server_->stop(std::max(std::chrono::ceil<Duration>(deadline - now()), final_response_timeout));
  }

  const NodeSettings settings_;
  bool is_serving_ = false;
  std::unique_ptr<db::EmbeddedPostgres> postgres_;
  std::unique_ptr<PayloadStore> payload_store_;
  db::Database database_;
  std::unique_ptr<Vault> vault_;
  db::Audit audit_;
  std::unique_ptr<SuspensionStore> suspension_store_;
  std::unique_ptr<engine::Cluster> cluster_;
  std::unique_ptr<HttpClient> http_client_ = curl::make_http_client();
  std::unique_ptr<RemoteClientFactory> remote_client_factory_ = curl::make_remote_client_factory();
  std::unique_ptr<engine::Engine> engine_;
  std::unique_ptr<engine::Suspension> suspension_;
  std::unique_ptr<api::ConfigManager> config_manager_;
  std::unique_ptr<AccountStore> account_store_;
  std::unique_ptr<ReportStore> report_store_;
  std::unique_ptr<api::Authenticator> authenticator_;
  std::unique_ptr<engine::MonitoringService> monitoring_service_;
  std::unique_ptr<http::Server> public_server_;
  std::unique_ptr<http::Server> private_server_;
};

}  // namespace

Result<std::unique_ptr<Node>> Node::start(const NodeSettings& settings) {
  auto node = std::make_unique<NodeImpl>(settings);
  WB_TRY(node->open());
  return node;
}

}  // namespace waybill::cli
