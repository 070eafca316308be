#include <fmt/core.h>

#include "gateway/cli/commands/api_client.hpp"
#include "gateway/cli/commands/output.hpp"
#include "gateway/cli/json_log.hpp"
#include "gateway/cli/node.hpp"
#include "gateway/cli/process.hpp"
#include "gateway/config/scaffold.hpp"

namespace waybill::cli {
namespace {

Status run_init(const Arguments& arguments) {
  constexpr int max_port_number = 65535;
  config::ScaffoldOptions options;
  options.host = arguments.get_string("--host", options.host);
  auto uppercase_host = options.host;
  for (auto& letter : uppercase_host)
    letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  options.as2_id = arguments.get_string("--as2-id", uppercase_host);
  options.installation = arguments.get_string("--installation", "BC-" + uppercase_host);
  options.public_port = WB_TRY(arguments.get_count("--public-port", options.public_port, max_port_number));
  options.private_port = WB_TRY(arguments.get_count("--private-port", options.private_port, max_port_number));
  if (arguments.has("--data-dir"))
    options.data_dir = std::filesystem::absolute(arguments.get_string("--data-dir"));
  const auto output_directory = arguments.get_string("DIR");
  WB_TRY(config::create_scaffold(output_directory, options));
  print_line(
      fmt::format("Wrote waybill.yaml, trading.yaml, keys and a TLS certificate to {}. In that directory:",
                  output_directory));
  print_table({{"  waybill serve", "runs the gateway"},
               {"  waybill apply trading.yaml", "gives it your partners, once you have added them"}});
  print_line(fmt::format("Give your partners {}.crt, and never a .key file.", options.host));
  return {};
}

Status run_serve(const Arguments& arguments) {
  const auto settings = WB_TRY(load_node_settings(arguments));
  initialize_process(LogLevel::info);
  if (settings.json_log) enable_json_logging();
  install_stop_signal_handlers();
  const auto node = WB_TRY(Node::start(settings));
  wait_for_stop_signal();
  return {};
}

}  // namespace

void add_gateway_commands(Commands& commands) {
  commands.push_back(
      {"init",
       "Write a new gateway's settings, keys and token",
       {{.names = "DIR", .help = "The directory; no file in it is overwritten", .required = true},
        {"--host", "NAME", "Our name in trading.yaml; acme by default"},
        {"--as2-id", "ID", "Our AS2 name; the host's in capitals by default"},
        {"--installation", "NAME", "The name in subjects; BC-HOST by default"},
        {"--data-dir", "DIR", "For the database and payloads; data in the directory by default"},
        {"--public-port", "PORT", "For partners; 8443 by default"},
        {"--private-port", "PORT", "For private processes; 8080 by default"}},
       run_init});
  commands.push_back({"serve", "Run the gateway until SIGTERM or SIGINT", {}, run_serve});
}

}  // namespace waybill::cli
