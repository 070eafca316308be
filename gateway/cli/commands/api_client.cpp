#include "gateway/cli/commands/api_client.hpp"

#include <fmt/core.h>

#include "gateway/base/limits.hpp"
#include "gateway/cli/commands/output.hpp"
#include "gateway/config/settings_file.hpp"

namespace waybill::cli {
namespace {

Result<std::string> read_certificates(const std::filesystem::path& file) {
  const auto content = WB_TRY(client::file_payload(file));
  return read_all(*content.open(), limits::max_trading_config_bytes);
}

Result<client::Connection> make_connection(const NodeSettings& settings) {
  const auto& port = settings.private_port;
  auto host = port.address == "0.0.0.0" ? "127.0.0.1" : port.address == "::" ? "::1" : port.address;
  if (host.contains(':')) host = '[' + host + ']';
  client::Connection connection{
      .url = fmt::format("{}://{}:{}", port.tls ? "https" : "http", host, port.port),
      .token = settings.admin_token};
  if (port.tls) connection.trust = WB_TRY(read_certificates(port.tls->certificate));
  return connection;
}

// Precedence: command-line options, then the environment, then a waybill.yaml in the working directory.
Result<client::Connection> resolve_connection(const Arguments& arguments) {
  auto connection = client::Connection::from_environment();
  if (!arguments.has("--config") && (arguments.has("--url") || !connection.url.empty())) return connection;
  if (!arguments.has("--config") && !std::filesystem::exists(get_settings_path(arguments))) {
    return fail(Code::configuration,
                "which gateway? There is no waybill.yaml here: give -c FILE, or --url and --token");
  }
  const auto settings = WB_TRY(load_node_settings(arguments));
  auto configured_connection = WB_TRY(make_connection(settings));
  if (connection.url.empty() && !connection.token.empty()) configured_connection.token = connection.token;
  return configured_connection;
}

}  // namespace

Error make_config_error(const std::vector<config::Diagnostic>& diagnostics) {
  auto text =
      diagnostics.size() == 1 ? std::string("1 problem:") : fmt::format("{} problems:", diagnostics.size());
  for (const auto& diagnostic : diagnostics) text += '\n' + diagnostic.format();
  return {Code::configuration, std::move(text)};
}

std::filesystem::path get_settings_path(const Arguments& arguments) {
  return arguments.get_string("--config", "waybill.yaml");
}

Result<NodeSettings> load_node_settings(const Arguments& arguments) {
  return to_result(config::load_settings(get_settings_path(arguments)));
}

Result<client::Gateway> make_gateway_client(const Arguments& arguments) {
  auto connection = WB_TRY(resolve_connection(arguments));
  connection.url = arguments.get_string("--url", connection.url);
  connection.token = arguments.get_string("--token", connection.token);
  if (arguments.has("--trust")) connection.trust = WB_TRY(read_certificates(arguments.get_string("--trust")));
  if (connection.token.empty()) {
    return fail(Code::configuration, "no token for that URL: give --token, WAYBILL_TOKEN or -c FILE");
  }
  return client::Gateway::at(std::move(connection));
}

Result<json::object> call_api(const Arguments& arguments, const client::Call& call) {
  const auto gateway = WB_TRY(make_gateway_client(arguments));
  return call_api(gateway, call);
}

bool print_json_if_requested(const Arguments& arguments, const json::object& response) {
  if (arguments.has("--json")) print_raw_line(client::serialize_json(response));
  return arguments.has("--json");
}

}  // namespace waybill::cli
