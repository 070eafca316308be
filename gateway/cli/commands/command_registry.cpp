#include "gateway/cli/commands/command_registry.hpp"

// Declares and calls the function with which a source file registers its commands.
#define WB_COMMANDS_FROM(add) \
  void add(Commands&);        \
  add(commands)

namespace waybill::cli {

// The help lists the commands in this order.
Commands get_all_commands() {
  Commands commands;
  WB_COMMANDS_FROM(add_demo_command);
  WB_COMMANDS_FROM(add_gateway_commands);
  WB_COMMANDS_FROM(add_trading_commands);
  WB_COMMANDS_FROM(add_publishing_commands);
  WB_COMMANDS_FROM(add_listen_command);
  WB_COMMANDS_FROM(add_listener_commands);
  WB_COMMANDS_FROM(add_audit_commands);
  WB_COMMANDS_FROM(add_access_commands);
  WB_COMMANDS_FROM(add_edi_commands);
  WB_COMMANDS_FROM(add_evidence_commands);
  WB_COMMANDS_FROM(add_partner_commands);
  WB_COMMANDS_FROM(add_cert_commands);
  WB_COMMANDS_FROM(add_import_commands);
  WB_COMMANDS_FROM(add_backup_commands);
  WB_COMMANDS_FROM(add_help_commands);
  return commands;
}

std::vector<Option> get_common_options() {
  return {{"-c,--config", "FILE", "The node's settings; ./waybill.yaml by default"},
          {"--url", "URL", "A running gateway's private port, in place of the settings (WAYBILL_URL)"},
          {"--token", "TOKEN", "The token for it (WAYBILL_TOKEN)"},
          {"--trust", "FILE", "PEM certificates to trust for an https:// URL"}};
}

}  // namespace waybill::cli
