#include <fmt/core.h>

#include "gateway/cli/commands/api_client.hpp"
#include "gateway/cli/commands/command_registry.hpp"
#include "gateway/cli/commands/output.hpp"
#include "gateway/config/openas2/import.hpp"

namespace waybill::cli {
namespace {

Status run_import_openas2(const Arguments& arguments) {
  config::ImportOptions options{.directory = arguments.get_string("DIR"),
                                .hosts = arguments.get_all("--host")};
  if (arguments.has("--keystore")) options.key_store = arguments.get_string("--keystore");
  if (const char* password = secure_getenv("OPENAS2_PASSWORD")) options.password = password;
  if (arguments.has("--password")) options.password = arguments.get_string("--password");
  const auto import_result = WB_TRY(config::import_openas2(options));
  const std::filesystem::path output_directory = arguments.get_string("--output", ".");
  if (const auto write_status = config::create_files(output_directory, import_result.files); !write_status)
    return fail(
        write_status.error().code,
        write_status.error().message + (write_status.error().code == Code::conflict ? " with --output" : ""));
  const auto trading_path = escape_unprintable((output_directory / "trading.yaml").string());
  const auto& notes = import_result.warnings;
  if (print_json_if_requested(arguments,
                              {{"file", trading_path},
                               {"hosts", json::array(import_result.hosts.begin(), import_result.hosts.end())},
                               {"partners", import_result.partner_count},
                               {"agreements", import_result.agreement_count},
                               {"notes", json::array(notes.begin(), notes.end())}})) {
    return {};
  }
  print_line(fmt::format("Wrote {}, with its certificates and keys. Hosts: {}. Partners: {}. Agreements: {}.",
                         trading_path, join(import_result.hosts, ", "), import_result.partner_count,
                         import_result.agreement_count));
  if (!notes.empty())
    print_line("\nWhat could not be carried over, or has changed:\n  " + join(notes, "\n  "));
  print_line(
      fmt::format("\nRead it, run `waybill apply {}`, and then `waybill partner test NAME`.", trading_path));
  return {};
}

}  // namespace

void add_import_commands(Commands& commands) {
  commands.push_back({"import", "Take over another gateway's partners"});
  commands.push_back(
      {"import openas2",
       "Turn partnerships.xml and its PKCS#12 store into trading.yaml",
       {{.names = "DIR", .help = "OpenAS2's directory, or its config directory", .required = true},
        {"-o,--output", "DIR", "Where to write; here by default. Nothing is overwritten"},
        {.names = "--host",
         .value_name = "NAME",
         .help = "A <partner> that is us, if the keys do not tell",
         .is_repeatable = true},
        {"--keystore", "FILE", "The PKCS#12 store, in place of the one in config.xml"},
        {"--password", "TEXT", "Its password, in place of the one in config.xml (OPENAS2_PASSWORD)"},
        make_json_option()},
       run_import_openas2});
}

}  // namespace waybill::cli
