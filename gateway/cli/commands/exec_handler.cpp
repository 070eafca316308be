#include "gateway/cli/commands/exec_handler.hpp"

#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>

#include "gateway/base/argv.hpp"
#include "gateway/cli/commands/output.hpp"
#include "gateway/client/file.hpp"

namespace waybill::cli {
namespace {

// The prefix prevents a field from setting PATH, LD_PRELOAD or similar variables.
constexpr std::string_view field_variable_prefix = "WAYBILL_FIELD_";

std::string make_variable_name(std::string_view field_name) {
  std::string name(field_variable_prefix);
  for (const unsigned char c : field_name) {
    name += std::isalnum(c) != 0 ? static_cast<char>(std::toupper(c)) : '_';
  }
  return name;
}

std::vector<std::string> make_child_environment(const client::Delivery& message) {
  std::map<std::string, std::string> variables{{"WAYBILL_SUBJECT", message.subject},
                                               {"WAYBILL_ID", message.id},
                                               {"WAYBILL_SEQUENCE", std::to_string(message.sequence)},
                                               {"WAYBILL_ATTEMPT", std::to_string(message.attempt)}};
  for (const auto& [name, value] : message.fields) variables.emplace(make_variable_name(name), value);
  std::vector<std::string> entries;
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    const std::string entry = *inherited;
    if (entry.starts_with(field_variable_prefix) || variables.contains(entry.substr(0, entry.find('='))))
      continue;
    entries.push_back(entry);
  }
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

Result<pid_t> start_shell(const std::string& command, std::vector<std::string> environment,
                          int input_descriptor) {
  posix_spawn_file_actions_t file_actions;
  posix_spawn_file_actions_init(&file_actions);
  posix_spawn_file_actions_adddup2(&file_actions, input_descriptor, STDIN_FILENO);
  sigset_t default_signals;
  sigemptyset(&default_signals);
  sigaddset(&default_signals, SIGPIPE);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &default_signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
  std::vector<std::string> argv{"sh", "-c", command};
  pid_t child = 0;
  const int error = posix_spawn(&child, "/bin/sh", &file_actions, &attributes, make_argv(argv).data(),
                                make_argv(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&file_actions);
  if (error == 0) return child;
  return fail(Code::internal, "cannot start /bin/sh: " + std::generic_category().message(error));
}

}  // namespace

Status run_shell_command(const std::string& command, const client::Delivery& message, const Stream& payload) {
  // A temporary file rather than a pipe: if the download fails, the command must not see a truncated payload.
  const auto input = WB_TRY(client::File::create_temporary());
  WB_TRY(copy_with_progress(payload, *input, "Receiving"));
  if (lseek(input->descriptor(), 0, SEEK_SET) != 0) return input->make_errno_error("rewind");
  const auto child = WB_TRY(start_shell(command, make_child_environment(message), input->descriptor()));
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0) {
    return fail(Code::internal, "cannot learn how the command ended");
  }
  if (WIFEXITED(status) && WEXITSTATUS(status) == 0) return {};
  return fail(Code::invalid_document,
              WIFEXITED(status) ? fmt::format("the command exited with {}", WEXITSTATUS(status))
                                : fmt::format("the command was ended by signal {}", WTERMSIG(status)));
}

}  // namespace waybill::cli
