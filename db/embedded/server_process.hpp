#pragma once

#include <chrono>
#include <functional>
#include <vector>

#include "db/embedded/installation.hpp"
#include "db/embedded/unique_fd.hpp"

namespace waybill::db {

// Evaluates `predicate` every 5 ms until it is true. Returns false if `timeout` expires first.
bool poll_until(std::chrono::milliseconds timeout, const std::function<bool()>& predicate);

// Owns a PostgreSQL child process in its own session. The process gets SIGINT (fast shutdown) when this
// object is destroyed or the thread that started it exits for any reason. Not thread-safe.
class ServerProcess {
 public:
  struct SpawnOptions {
    std::vector<std::string> arguments;
    std::optional<SystemAccount> account;
    // The child and its descendants inherit this descriptor, and so hold its flock.
    const UniqueFd& cluster_fd;
    const UniqueFd& log_fd;
  };

  // The cluster directory's path as seen by the child. It resolves through the inherited descriptor, so the
  // child's account needs no permission on the parent directories.
  static std::string get_child_cluster_path(const UniqueFd& cluster_fd);
  static Result<ServerProcess> start(SpawnOptions options);

  ServerProcess(ServerProcess&& other) noexcept
      : pid_(std::exchange(other.pid_, 0)), exit_status_(other.exit_status_) {}
  ~ServerProcess();

  // 0 after the process has exited.
  pid_t get_pid() const { return pid_; }
  bool has_exited();
  bool has_succeeded() const { return exit_status_ == 0; }

 private:
  explicit ServerProcess(pid_t id) : pid_(id) {}

  pid_t pid_;
  int exit_status_ = -1;
};

}  // namespace waybill::db
