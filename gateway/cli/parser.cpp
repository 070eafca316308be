#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "gateway/cli/command.hpp"

namespace waybill::cli {
namespace {

constexpr int usage_error_exit_status = 2;

using DeclaredOptions = std::vector<std::pair<std::string, const CLI::Option*>>;

void declare_option(CLI::App& app, const Option& option, const std::string& group,
                    DeclaredOptions& declared_options) {
  const bool is_positional_option = !option.names.starts_with('-');
  CLI::Option* cli_option = nullptr;
  if (!is_positional_option && option.value_name.empty()) {
    cli_option = app.add_flag(option.names)->disable_flag_override();
  } else {
    cli_option = app.add_option(option.names)->type_name(option.value_name);
    if (option.is_repeatable) cli_option->expected(1, -1)->allow_extra_args(is_positional_option)->take_all();
  }
  cli_option->description(option.help)->required(option.required)->group(group);
  declared_options.emplace_back(option.names.substr(option.names.rfind(',') + 1), cli_option);
}

}  // namespace

Invocation parse_command_line(const Commands& commands, const std::vector<Option>& common_options, int argc,
                              const char* const* argv) {
  CLI::App root("Waybill, an open B2B gateway.", "waybill");
  root.set_version_flag("--version", "waybill " WAYBILL_VERSION);
  root.require_subcommand(0, 1);
  DeclaredOptions declared_options;
  for (const auto& option : common_options) declare_option(root, option, "Options", declared_options);
  std::map<const CLI::App*, const Command*> commands_by_app;
  for (const auto& command : commands) {
    const auto space_index = command.name.find(' ');
    auto* parent =
        space_index == std::string::npos ? &root : root.get_subcommand(command.name.substr(0, space_index));
    auto* app = parent->add_subcommand(command.name.substr(space_index + 1), command.help);
    for (const auto& option : command.options) declare_option(*app, option, "Options", declared_options);
    for (const auto& option : common_options)
      declare_option(*app, option, "Options of every command", declared_options);
    commands_by_app[app] = &command;
  }
  try {
    root.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return {.exit_status = root.exit(error) == 0 ? 0 : usage_error_exit_status};
  }
  const CLI::App* selected_app = &root;
  while (!selected_app->get_subcommands().empty()) selected_app = selected_app->get_subcommands().front();
  Invocation invocation{.command = commands_by_app[selected_app]};
  if (!invocation.command || !invocation.command->run) {
    std::cerr << root.help();
    return {.exit_status = usage_error_exit_status};
  }
  for (const auto& [name, option] : declared_options) {
    if (option->count() > 0) invocation.values[name] = option->results();
  }
  return invocation;
}

}  // namespace waybill::cli
