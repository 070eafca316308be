#include "gateway/cli/commands/trading.hpp"

#include <fmt/core.h>

#include "gateway/cli/commands/command_registry.hpp"
#include "gateway/cli/commands/output.hpp"
#include "gateway/config/diagnostic_json.hpp"
#include "gateway/config/settings_file.hpp"
#include "gateway/config/trading_file.hpp"
#include "protocols/pgp/pgp.hpp"
#include "protocols/xml/schema.hpp"

namespace waybill::cli {
namespace {

config::Validated<std::string> bundle_trading_file(const std::filesystem::path& file) {
  const auto check_schema = [](std::string_view xsd) -> Status {
    WB_TRY(xml::Schema::compile(xsd));
    return {};
  };
  return config::bundle_trading(file, {.validate_schema = check_schema, .load_pgp_key = pgp::load_key});
}

std::filesystem::path get_default_trading_path(const std::filesystem::path& settings_file) {
  return settings_file.parent_path() / "trading.yaml";
}

template <typename T>
std::vector<config::Diagnostic> get_diagnostics(const config::Validated<T>& value) {
  return value ? std::vector<config::Diagnostic>() : value.error();
}

struct FileToCheck {
  std::filesystem::path path;
  bool is_settings = false;
};

std::vector<FileToCheck> list_files_to_check(const Arguments& arguments) {
  std::vector<FileToCheck> files;
  for (const auto& file : arguments.get_all("FILE")) files.push_back({file, config::is_settings_file(file)});
  if (!files.empty()) return files;
  const auto settings_file = get_settings_path(arguments);
  const bool has_trading = std::filesystem::exists(get_default_trading_path(settings_file));
  if (arguments.has("--config") || !has_trading || std::filesystem::exists(settings_file)) {
    files.push_back({settings_file, true});
  }
  if (has_trading) files.push_back({get_default_trading_path(settings_file), false});
  return files;
}

json::object make_validation_json(const std::vector<config::Diagnostic>& diagnostics) {
  return {{"valid", diagnostics.empty()}, {"problems", config::diagnostics_to_json(diagnostics)}};
}

Status run_check(const Arguments& arguments) {
  std::vector<config::Diagnostic> diagnostics;
  for (const auto& [path, is_settings] : list_files_to_check(arguments)) {
    const auto file_diagnostics = is_settings ? get_diagnostics(config::load_settings(path))
                                              : get_diagnostics(bundle_trading_file(path));
    if (file_diagnostics.empty() && !arguments.has("--json")) print_line(path.string() + " is valid");
    diagnostics.insert(diagnostics.end(), file_diagnostics.begin(), file_diagnostics.end());
  }
  print_json_if_requested(arguments, make_validation_json(diagnostics));
  if (diagnostics.empty()) return {};
  return std::unexpected(make_config_error(diagnostics));
}

Status apply_trading(const Arguments& arguments) {
  auto call = WB_TRY(make_apply_trading_call(
      arguments.get_string("FILE", get_default_trading_path(get_settings_path(arguments)).string())));
  if (arguments.has("--dry-run")) call.query.add("dryRun", "true");
  if (arguments.has("--force")) call.query.add("force", "true");
  if (arguments.has("--discard")) call.query.add("discard", "true");
  const auto response = WB_TRY(call_api(arguments, call));
  if (print_json_if_requested(arguments, response)) return {};
  const auto& changes = client::get_array(response, "changes");
  for (const auto& change : changes) print_line(change.as_string());
  for (const auto& warning : client::get_array(response, "warnings"))
    print_error("without --dry-run it would be refused: " + std::string(warning.as_string()));
  if (changes.empty()) {
    print_line(fmt::format("No changes; revision {} is in force.", get_integer(response, "revision")));
  } else if (arguments.has("--dry-run")) {
    print_line("A dry run: nothing was changed.");
  } else {
    print_line(fmt::format("Applied as revision {}.", get_integer(response, "revision")));
  }
  return {};
}

Status export_trading(const Arguments& arguments) {
  const auto gateway = WB_TRY(make_gateway_client(arguments));
  auto yaml = WB_TRY(gateway.call({.path = "/v1/trading"}));
  if (yaml.ends_with('\n')) yaml.pop_back();
  print_raw_line(yaml);
  return {};
}

}  // namespace

Result<client::Call> make_apply_trading_call(const std::filesystem::path& file) {
  auto bundled = WB_TRY(to_result(bundle_trading_file(file)));
  client::Call call{.method = "PUT",
                    .path = "/v1/trading",
                    .content_type = "application/json",
                    .body = Stream::of(std::move(bundled))};
  call.query.add("source", "file");
  call.query.set_unless_empty("exportDigest", config::read_export_digest(file));
  return call;
}

void add_trading_commands(Commands& commands) {
  commands.push_back(
      {"check",
       "Validate waybill.yaml and trading.yaml; needs no gateway",
       {{.names = "FILE", .help = "Files of either kind; by default both", .is_repeatable = true},
        make_json_option()},
       run_check});
  commands.push_back(
      {"apply",
       "Change the running gateway's trading configuration, and show the difference",
       {{"FILE", "", "By default the trading.yaml beside the settings"},
        {"--dry-run", "", "Only show the difference"},
        {"--discard", "",
         "Give up the backlog of a removed listener, and the open work of a removed agreement"},
        {"--force", "", "Overwrite changes made in the console or the API since the last apply"},
        make_json_option()},
       apply_trading});
  commands.push_back({"export", "Print the trading configuration, without its secrets", {}, export_trading});
}

}  // namespace waybill::cli
