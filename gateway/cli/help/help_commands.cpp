#include "gateway/base/strings.hpp"
#include "gateway/cli/commands/command_registry.hpp"
#include "gateway/cli/commands/output.hpp"
#include "gateway/cli/help/generators.hpp"

namespace waybill::cli {
namespace {

template <auto Make>
Status print_generated_text(const Arguments& /*arguments*/) {
  print_raw_line(trim(Make(get_all_commands(), get_common_options())));
  return {};
}

}  // namespace

void add_help_commands(Commands& commands) {
  commands.push_back({"completion", "Print a shell's completion script"});
  commands.push_back({"completion bash",
                      "Print bash's completion script",
                      {},
                      print_generated_text<generate_bash_completion>});
  commands.push_back(
      {"completion zsh", "Print zsh's completion script", {}, print_generated_text<generate_zsh_completion>});
  commands.push_back({"manual", "Print the man page, in roff", {}, print_generated_text<generate_man_page>});
}

}  // namespace waybill::cli
