#include "db/embedded/cluster.hpp"

#include <sys/stat.h>

#include <array>
#include <fstream>

#include "gateway/base/limits.hpp"

namespace waybill::db {
namespace {

// Replaying a full write-ahead log from a slow disk takes minutes.
constexpr std::chrono::minutes startup_timeout{10};
constexpr std::chrono::minutes orphan_exit_timeout{1};
constexpr std::streamoff max_log_bytes = 4 * limits::mib;

constexpr std::array server_settings{
    // The socket is in the cluster directory, which is private. A relative path never exceeds the socket path
    // limit.
    "listen_addresses=", "port=5432", "unix_socket_directories=.", "unix_socket_permissions=0700", "fsync=on",
    "synchronous_commit=on", "shared_buffers=256MB", "work_mem=16MB", "max_wal_size=2GB",
    "checkpoint_timeout=10min", "wal_compression=lz4", "default_toast_compression=lz4",
    // Queries are short and use indexes; containers have little shared memory for parallel ones.
    "jit=off", "max_parallel_workers_per_gather=0", "random_page_cost=1.1",
    // Queue rows are short-lived, and dead rows slow down every claim until they are vacuumed.
    "autovacuum_naptime=5s", "autovacuum_vacuum_scale_factor=0.05", "autovacuum_vacuum_cost_limit=2000",
    "log_checkpoints=off"};

// The server of a killed gateway has received SIGINT, and holds the directory lock until it exits.
Result<UniqueFd> open_and_lock_directory(const std::filesystem::path& directory,
                                         const std::stop_token& stop) {
  auto directory_fd = WB_TRY(UniqueFd::open(directory, O_RDONLY | O_DIRECTORY));
  Result<bool> lock_result;
  poll_until(orphan_exit_timeout,
             [&] { return (lock_result = directory_fd.try_lock()) != false || stop.stop_requested(); });
  if (WB_TRY(lock_result)) return directory_fd;
  return make_transient_error(Code::unavailable,
                              "an earlier PostgreSQL in " + quote(directory.string()) +
                                  " does not stop; end the process that its postmaster.pid names");
}

// Numbered as in PostgreSQL's pidfile.h.
enum class PidFileLine { process_id = 1, data_directory = 2, status = 8 };

std::string read_pid_file_line(const std::filesystem::path& directory, PidFileLine requested_line) {
  std::ifstream file(directory / "postmaster.pid");
  std::string line;
  for (int line_number = 1; line_number <= static_cast<int>(requested_line); ++line_number) {
    if (!std::getline(file, line)) return "";
  }
  return std::string(trim(line));
}

// PostgreSQL would mistake a zombie, or any process that has reused the pid, for a running server. The
// directory lock is held, so no server started by Waybill is running. The files of a manually started server
// are left for PostgreSQL to check.
void remove_stale_pid_files(const UniqueFd& cluster_fd) {
  const auto recorded_directory = read_pid_file_line(cluster_fd.get_path(), PidFileLine::data_directory);
  if (!recorded_directory.empty() && recorded_directory != ServerProcess::get_child_cluster_path(cluster_fd))
    return;
  ::unlinkat(cluster_fd.get(), "postmaster.pid", 0);
  ::unlinkat(cluster_fd.get(), (std::string(embedded_socket) + ".lock").c_str(), 0);
}

}  // namespace

Result<EmbeddedCluster> EmbeddedCluster::acquire(const std::filesystem::path& data_dir) {
  const auto data_directory_path = std::filesystem::absolute(data_dir);
  std::error_code error;
  if (std::filesystem::create_directories(data_directory_path, error))
    ::chmod(data_directory_path.c_str(), S_IRWXU);
  if (error)
    return fail(Code::storage,
                "cannot create " + quote(data_directory_path.string()) + ": " + error.message());
  auto lock = WB_TRY(UniqueFd::open(data_directory_path / "postgres.lock", O_RDWR | O_CREAT | O_NOFOLLOW));
  if (!WB_TRY(lock.try_lock())) {
    return fail(Code::conflict, "another gateway is using " + quote(data_directory_path.string()) +
                                    "; stop it, or give this one a data_dir of its own");
  }
  auto log = WB_TRY(
      UniqueFd::open(data_directory_path / "postgres.log", O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW));
  return EmbeddedCluster(data_directory_path / "postgres", std::move(lock), std::move(log));
}

Result<ServerProcess> EmbeddedCluster::spawn_program(const std::filesystem::path& directory,
                                                     const std::string& program,
                                                     std::vector<std::string> arguments,
                                                     const std::stop_token& stop) const {
  const auto bin_directory = WB_TRY(find_server_programs(directory));
  const auto account = WB_TRY(prepare_server_account(directory));
  const auto cluster_fd = WB_TRY(open_and_lock_directory(directory, stop));
  // Access control for the socket depends on this mode, which a copy of the directory may have lost.
  if (::fchmod(cluster_fd.get(), S_IRWXU) != 0) return make_path_error("protect", directory);
  remove_stale_pid_files(cluster_fd);
  arguments.insert(arguments.begin(), {(bin_directory / program).string(), "-D",
                                       ServerProcess::get_child_cluster_path(cluster_fd)});
  return ServerProcess::start({std::move(arguments), account, cluster_fd, log_fd_});
}

// Initializes a temporary directory and renames it, so that an interrupted initdb is never mistaken for a
// database.
Status EmbeddedCluster::create(const std::stop_token& stop) const {
  const auto temp_directory = directory_.parent_path() / "postgres.new";
  std::error_code error;
  if (std::filesystem::exists(temp_directory, error)) {
    WB_TRY(open_and_lock_directory(temp_directory, stop));
    std::filesystem::remove_all(temp_directory, error);
  }
  if (::mkdir(temp_directory.c_str(), S_IRWXU) != 0) return make_path_error("create", temp_directory);
  const auto log_offset = get_log_size();
  const std::vector<std::string> options{"--username=" + std::string(embedded_user),
                                         "--auth-local=trust",
                                         "--auth-host=reject",
                                         "--encoding=UTF8",
                                         "--locale=C",
                                         "--no-instructions"};
  auto initdb = WB_TRY(spawn_program(temp_directory, "initdb", options, stop));
  poll_until(startup_timeout, [&] { return initdb.has_exited() || stop.stop_requested(); });
  if (!initdb.has_succeeded()) return make_startup_error("could not be created", log_offset);
  const auto parent_fd = WB_TRY(UniqueFd::open(directory_.parent_path(), O_RDONLY | O_DIRECTORY));
  if (::rename(temp_directory.c_str(), directory_.c_str()) != 0 || ::fsync(parent_fd.get()) != 0)
    return make_path_error("create", directory_);
  return {};
}

Result<ServerProcess> EmbeddedCluster::start_server(const std::stop_token& stop) const {
  if (::access(directory_.c_str(), F_OK) != 0) WB_TRY(create(stop));
  std::vector<std::string> options;
  for (const auto* setting : server_settings) options.insert(options.end(), {"-c", setting});
  const auto log_offset = get_log_size();
  auto server = WB_TRY(spawn_program(directory_, "postgres", options, stop));
  const auto is_ready = [&] {
    return read_pid_file_line(directory_, PidFileLine::process_id) == std::to_string(server.get_pid()) &&
           read_pid_file_line(directory_, PidFileLine::status) == "ready";
  };
  poll_until(startup_timeout, [&] { return is_ready() || server.has_exited() || stop.stop_requested(); });
  if (!is_ready()) return make_startup_error("did not start", log_offset);
  return server;
}

std::streamoff EmbeddedCluster::get_log_size() const { return ::lseek(log_fd_.get(), 0, SEEK_END); }

void EmbeddedCluster::rotate_log() const {
  if (get_log_size() < max_log_bytes) return;
  std::error_code ignored;
  std::filesystem::copy_file(log_fd_.get_path(), log_fd_.get_path().string() + ".1",
                             std::filesystem::copy_options::overwrite_existing, ignored);
  std::filesystem::resize_file(log_fd_.get_path(), 0, ignored);
}

std::unexpected<Error> EmbeddedCluster::make_startup_error(const std::string& description,
                                                           std::streamoff log_offset) const {
  constexpr std::streamoff max_excerpt_bytes = 800;
  std::ifstream log(log_fd_.get_path());
  log.seekg(std::max(log_offset, get_log_size() - max_excerpt_bytes));
  std::string log_excerpt;
  for (std::string line; std::getline(log, line);)
    log_excerpt += line.empty() ? "" : ' ' + escape_unprintable(line);
  return make_transient_error(Code::unavailable, "the embedded database " + description + "; " +
                                                     quote(log_fd_.get_path().string()) +
                                                     " says:" + log_excerpt);
}

}  // namespace waybill::db
