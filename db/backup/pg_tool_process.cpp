#include "db/backup/pg_tool_process.hpp"

#include <libpq-fe.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "db/embedded/installation.hpp"
#include "gateway/base/argv.hpp"
#include "gateway/base/limits.hpp"

namespace waybill::db {
namespace {

// An older server may reject the SQL of a newer pg_restore, and on Debian PATH resolves to the newest
// version.
std::string resolve_program_path(const std::string& program, Session& session) {
  const auto major_version =
      session.execute("SELECT current_setting('server_version_num')::int / 10000").front().read_string();
  const auto packaged_path =
      std::filesystem::path(packaged_versions_directory) / major_version / "bin" / program;
  return ::access(packaged_path.c_str(), X_OK) == 0 ? packaged_path.string() : program;
}

struct PgToolConnection {
  std::string conninfo;
  std::vector<std::string> environment;
};

std::string format_keyword(const std::string& keyword, std::string_view value) {
  std::string text = keyword + "='";
  for (const char c : value) {
    if (c == '\'' || c == '\\') text += '\\';
    text += c;
  }
  return text + "' ";
}

// Every user of the machine can read a command line, so the password goes into the environment.
Result<PgToolConnection> make_tool_connection(const std::string& connection_string, const Session& session) {
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> options(
      PQconninfoParse(connection_string.c_str(), nullptr), PQconninfoFree);
  if (!options) return fail(Code::configuration, "the database's address cannot be read");
  PgToolConnection connection;
  for (const auto* option = options.get(); option->keyword != nullptr; ++option) {
    if (option->val == nullptr) continue;
    const std::string keyword = option->keyword;
    if (keyword == "sslpassword") {
      return fail(Code::configuration,
                  "sslpassword would show in the list of processes; move it to a libpq service file");
    }
    if (keyword == "password") {
      connection.environment.push_back("PGPASSWORD=" + std::string(option->val));
      continue;
    }
    connection.conninfo += format_keyword(keyword, option->val);
  }
  // With several hosts, selects the one that has the session's snapshot and locks. The last value of a
  // keyword wins.
  for (const auto& [keyword, value] : session.get_connection().get_server_address())
    connection.conninfo += format_keyword(keyword, value);
  const bool has_password = !connection.environment.empty();
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    if (!has_password || !std::string_view(*inherited).starts_with("PGPASSWORD="))
      connection.environment.emplace_back(*inherited);
  }
  return connection;
}

}  // namespace

Result<std::unique_ptr<PgToolProcess>> PgToolProcess::start(const std::string& program,
                                                            std::vector<std::string> options,
                                                            Session& session,
                                                            const std::string& connection_string) {
  auto connection = WB_TRY(make_tool_connection(connection_string, session));
  options.insert(options.begin(), {resolve_program_path(program, session), "--no-password",
                                   "--dbname=" + connection.conninfo});
  auto stderr_fd = WB_TRY(UniqueFd::adopt(::memfd_create("complaints", MFD_CLOEXEC), program));
  std::array socket_pair{-1, -1};
  ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, socket_pair.data());
  auto parent_socket = WB_TRY(UniqueFd::adopt(socket_pair[0], program));
  const auto child_socket = WB_TRY(UniqueFd::adopt(socket_pair[1], program));

  posix_spawn_file_actions_t file_actions;
  posix_spawn_file_actions_init(&file_actions);
  posix_spawn_file_actions_adddup2(&file_actions, child_socket.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&file_actions, child_socket.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&file_actions, stderr_fd.get(), STDERR_FILENO);
  auto process = std::make_unique<PgToolProcess>(program, std::move(parent_socket), std::move(stderr_fd));
  const int error = ::posix_spawnp(&process->pid_, options.front().c_str(), &file_actions, nullptr,
                                   make_argv(options).data(), make_argv(connection.environment).data());
  posix_spawn_file_actions_destroy(&file_actions);
  if (error == 0) return process;
  return fail(Code::configuration, "cannot run " + program + ": " + std::generic_category().message(error) +
                                       "; install postgresql-client, in the version of the server");
}

PgToolProcess::~PgToolProcess() {
  if (pid_ == 0) return;
  ::kill(pid_, SIGKILL);
  TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
}

Result<std::string_view> PgToolProcess::next() {
  buffer_.resize(limits::chunk_bytes);
  const auto byte_count = TEMP_FAILURE_RETRY(::read(socket_fd_.get(), buffer_.data(), buffer_.size()));
  if (byte_count < 0) return make_path_error("read from", program_);
  return std::string_view(buffer_.data(), byte_count);
}

Status PgToolProcess::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto byte_count =
        TEMP_FAILURE_RETRY(::send(socket_fd_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
    // The process has exited; finish() returns its error.
    if (byte_count < 0) return finish();
    bytes.remove_prefix(byte_count);
  }
  return {};
}

Status PgToolProcess::finish() {
  if (pid_ == 0) return {};
  ::shutdown(socket_fd_.get(), SHUT_WR);
  int status = -1;
  TEMP_FAILURE_RETRY(::waitpid(pid_, &status, 0));
  pid_ = 0;
  if (status == 0) return {};
  // The first lines name the cause, and further ones quote the data.
  constexpr std::size_t max_stderr_bytes = 600;
  std::string stderr_text(max_stderr_bytes, '\0');
  stderr_text.resize(
      std::max<ssize_t>(::pread(stderr_fd_.get(), stderr_text.data(), stderr_text.size(), 0), 0));
  std::ranges::replace(stderr_text, '\n', ' ');
  return fail(Code::storage,
              stderr_text.empty() ? program_ + " was ended" : escape_unprintable(trim(stderr_text)));
}

}  // namespace waybill::db
