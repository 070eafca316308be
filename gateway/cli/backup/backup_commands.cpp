#include "gateway/cli/backup/backup_commands.hpp"

#include <fmt/core.h>

#include "gateway/base/strings.hpp"
#include "gateway/cli/commands/api_client.hpp"
#include "gateway/cli/commands/command_registry.hpp"
#include "gateway/cli/commands/output.hpp"

namespace waybill::cli {
namespace {

Status resume_gateway(const Arguments& arguments) {
  const auto response = WB_TRY(call_api(arguments, {.method = "POST", .path = "/v1/resume"}));
  if (print_json_if_requested(arguments, response)) return {};
  const auto* resumed = response.if_contains("resumed");
  print_line(resumed != nullptr && *resumed == true ? "Resumed sending and polling."
                                                    : "The gateway was not suspended.");
  return {};
}

}  // namespace

std::string format_backup_summary(const BackupSummary& backup) {
  return fmt::format("{} as of {}, with schema {} and {} large payload{}.\nDigest: {}",
                     escape_unprintable(backup.manifest.installation),
                     format_time(backup.manifest.created_at), backup.manifest.schema_version,
                     backup.payload_count, backup.payload_count == 1 ? "" : "s", backup.digest);
}

void add_backup_commands(Commands& commands) {
  commands.push_back({"backup",
                      "Save the database, the payloads and the key, whether or not the gateway runs",
                      {{.names = "FILE", .help = "A new file, or - for standard output", .required = true}},
                      create_backup});
  commands.push_back({"restore",
                      "Put a backup into an installation that has never run",
                      {{.names = "FILE", .help = "What backup wrote", .required = true},
                       {"--check", "", "Only check that the backup is whole; needs no settings"}},
                      restore_backup});
  commands.push_back(
      {"resume", "Let a restored gateway send and poll", {make_json_option()}, resume_gateway});
}

}  // namespace waybill::cli
