#include "db/embedded/postgres.hpp"

#include <libpq-fe.h>
#include <spdlog/spdlog.h>
#include <sys/un.h>

#include <condition_variable>
#include <csignal>
#include <future>
#include <thread>

#include "db/embedded/cluster.hpp"
#include "gateway/base/time.hpp"

namespace waybill::db {
namespace {

// If the real path is too long for a socket or has characters special to libpq, uses /proc/PID/fd, which also
// works in child processes.
std::string get_socket_directory(const UniqueFd& cluster) {
  auto real_path = cluster.get_path().string();
  const bool fits_socket_path = real_path.size() + 1 + embedded_socket.size() < sizeof(sockaddr_un::sun_path);
  std::error_code proc_error;
  const auto proc_self_path = std::filesystem::canonical("/proc/self", proc_error);
  if (proc_error || (fits_socket_path && real_path.find_first_of(",'\\") == std::string::npos))
    return real_path;
  return proc_self_path / "fd" / std::to_string(cluster.get());
}

// Sets every option that a PG* environment variable intended for another database could otherwise override.
std::string make_connection_string(const UniqueFd& cluster, std::string_view database) {
  return fmt::format(
      "host='{}' hostaddr='' port=5432 user={} dbname={} options='' requirepeer='' channel_binding=disable "
      "gssencmode=disable sslmode=disable target_session_attrs=any",
      get_socket_directory(cluster), embedded_user, database);
}

Status create_embedded_database(const UniqueFd& cluster) {
  const std::unique_ptr<PGconn, void (*)(PGconn*)> connection(
      PQconnectdb(make_connection_string(cluster, "postgres").c_str()), PQfinish);
  const auto execute_sql = [&](const char* sql) {
    return std::unique_ptr<PGresult, void (*)(PGresult*)>(PQexec(connection.get(), sql), PQclear);
  };
  if (PQstatus(connection.get()) == CONNECTION_OK &&
      (PQntuples(execute_sql("SELECT FROM pg_database WHERE datname = 'waybill'").get()) == 1 ||
       PQresultStatus(execute_sql("CREATE DATABASE waybill").get()) == PGRES_COMMAND_OK)) {
    return {};
  }
  return fail(Code::unavailable, "cannot open the embedded database: " +
                                     escape_unprintable(trim(PQerrorMessage(connection.get()))));
}

class SupervisedPostgres final : public EmbeddedPostgres {
 public:
  explicit SupervisedPostgres(EmbeddedCluster cluster) : cluster_(std::move(cluster)) {}

  Status open() {
    // The server lives no longer than the thread that starts it, which therefore cannot be the caller's.
    supervisor_ = std::jthread([this](const std::stop_token& stop) { supervise(stop); });
    WB_TRY(start_future_.get());
    directory_fd_.emplace(WB_TRY(UniqueFd::open(cluster_.get_directory(), O_RDONLY | O_DIRECTORY)));
    return create_embedded_database(*directory_fd_);
  }

  std::string get_connection_string() const override {
    return make_connection_string(*directory_fd_, "waybill");
  }

 private:
  void supervise(const std::stop_token& stop) {
    sigset_t all_signals;
    ::sigfillset(&all_signals);
    ::pthread_sigmask(SIG_BLOCK, &all_signals, nullptr);
    {
      auto server = cluster_.start_server(stop);
      start_promise_.set_value(server ? Status() : std::unexpected(server.error()));
      if (!server) return;
      monitor_server(*server, stop);
    }
    for (int failure_count = 0; sleep_unless_stopped(
             compute_backoff(poll_interval, std::chrono::seconds(5), failure_count), stop);) {
      if (auto server = cluster_.start_server(stop)) {
        spdlog::info("the embedded database runs again");
        failure_count = 0;
        monitor_server(*server, stop);
      } else if (!stop.stop_requested()) {
        spdlog::error("{}", server.error().message);
        ++failure_count;
        cluster_.rotate_log();
      }
    }
  }

  void monitor_server(ServerProcess& server, const std::stop_token& stop) {
    while (sleep_unless_stopped(poll_interval, stop)) {
      cluster_.rotate_log();
      if (server.has_exited())
        return spdlog::error("the embedded database has stopped, and is started again");
    }
  }

  // Returns false if a stop was requested.
  static bool sleep_unless_stopped(Duration duration, const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    return !std::condition_variable_any().wait_for(lock, stop, duration,
                                                   [&] { return stop.stop_requested(); });
  }

  static constexpr Duration poll_interval{200};

  EmbeddedCluster cluster_;
  std::optional<UniqueFd> directory_fd_;
  std::promise<Status> start_promise_;
  std::future<Status> start_future_ = start_promise_.get_future();
  // Declared last, so that it stops the server before the other members are destroyed.
  std::jthread supervisor_;
};

class AttachedPostgres final : public EmbeddedPostgres {
 public:
  explicit AttachedPostgres(UniqueFd directory_fd) : directory_fd_(std::move(directory_fd)) {}
  std::string get_connection_string() const override {
    return make_connection_string(directory_fd_, "waybill");
  }

 private:
  UniqueFd directory_fd_;
};

}  // namespace

Result<std::unique_ptr<EmbeddedPostgres>> EmbeddedPostgres::attach_or_start(
    const std::filesystem::path& data_dir) {
  auto directory_fd =
      WB_TRY(UniqueFd::open(std::filesystem::absolute(data_dir) / "postgres", O_RDONLY | O_DIRECTORY));
  auto start_result = start(data_dir);
  if (start_result || start_result.error().code != Code::conflict) return start_result;
  return std::make_unique<AttachedPostgres>(std::move(directory_fd));
}

Result<std::unique_ptr<EmbeddedPostgres>> EmbeddedPostgres::start(const std::filesystem::path& data_dir) {
  auto cluster = WB_TRY(EmbeddedCluster::acquire(data_dir));
  auto postgres = std::make_unique<SupervisedPostgres>(std::move(cluster));
  WB_TRY(postgres->open());
  return postgres;
}

}  // namespace waybill::db
