#include "db/embedded/installation.hpp"

#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <fstream>

#include "db/embedded/unique_fd.hpp"
#include "gateway/base/strings.hpp"

namespace waybill::db {
namespace {

bool has_server_programs(const std::filesystem::path& directory) {
  return ::access((directory / "initdb").c_str(), X_OK) == 0 &&
         ::access((directory / "postgres").c_str(), X_OK) == 0;
}

std::optional<SystemAccount> find_unprivileged_account() {
  for (const auto* name : {"postgres", "nobody"}) {
    passwd entry{};
    passwd* found = nullptr;
    std::array<char, 4096> string_buffer{};
    ::getpwnam_r(name, &entry, string_buffer.data(), string_buffer.size(), &found);
    if (found != nullptr && entry.pw_uid != 0) return SystemAccount{entry.pw_uid, entry.pw_gid};
  }
  return std::nullopt;
}

// The top directory is changed last, so that the account cannot modify the tree while root traverses it.
Status chown_recursively(const std::filesystem::path& directory, SystemAccount account) {
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(directory, error), end; entry != end;
       entry.increment(error)) {
    if (::lchown(entry->path().c_str(), account.user, account.group) != 0)
      return make_path_error("hand over", entry->path());
  }
  if (error || ::chown(directory.c_str(), account.user, account.group) != 0)
    return make_path_error("hand over", directory);
  return {};
}

}  // namespace

Result<std::filesystem::path> find_server_programs(const std::filesystem::path& cluster_directory) {
  std::string required_version;
  std::ifstream(cluster_directory / "PG_VERSION") >> required_version;

  std::filesystem::path best_directory;
  std::int64_t newest_version = 0;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(packaged_versions_directory, ignored)) {
    const auto name = entry.path().filename().string();
    const auto version = parse_integer(name).value_or(0);
    if (version <= newest_version || (!required_version.empty() && name != required_version) ||
        !has_server_programs(entry.path() / "bin"))
      continue;
    newest_version = version;
    best_directory = entry.path() / "bin";
  }
  if (!best_directory.empty()) return best_directory;

  // A server from PATH with a different major version rejects the cluster with its own error message.
  const char* search_path = std::getenv("PATH");  // NOLINT(concurrency-mt-unsafe): Waybill sets no variable.
  for (std::filesystem::path directory : split(search_path == nullptr ? "" : search_path, ':')) {
    if (!directory.is_absolute() || !has_server_programs(directory)) continue;
    const auto program = std::filesystem::canonical(directory / "postgres", ignored);
    if (!program.native().starts_with(packaged_versions_directory)) return directory;
  }
  if (required_version.empty()) {
    return fail(Code::configuration,
                "`database: embedded` needs PostgreSQL's server programs; install the package postgresql, or "
                "give a postgresql:// URL");
  }
  return fail(Code::configuration,
              quote(cluster_directory.string()) + " was made by PostgreSQL " +
                  escape_unprintable(required_version) + ", which is not installed; install postgresql-" +
                  escape_unprintable(required_version) + ", or convert the data with pg_upgrade");
}

Result<std::optional<SystemAccount>> prepare_server_account(const std::filesystem::path& cluster_directory) {
  struct stat directory_stat{};
  if (::stat(cluster_directory.c_str(), &directory_stat) != 0)
    return make_path_error("open", cluster_directory);
  if (::geteuid() != 0) {
    if (directory_stat.st_uid == ::geteuid()) return std::nullopt;
    return fail(Code::configuration, quote(cluster_directory.string()) + " belongs to user " +
                                         std::to_string(directory_stat.st_uid) +
                                         "; run Waybill as before, or take the data over with `chown -R`");
  }
  if (directory_stat.st_uid != 0) return SystemAccount{directory_stat.st_uid, directory_stat.st_gid};
  const auto account = find_unprivileged_account();
  if (!account) {
    return fail(Code::configuration,
                "PostgreSQL does not run as root, and there is no user postgres or nobody; run Waybill as an "
                "ordinary user");
  }
  WB_TRY(chown_recursively(cluster_directory, *account));
  return account;
}

}  // namespace waybill::db
