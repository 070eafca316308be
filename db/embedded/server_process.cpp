#include "db/embedded/server_process.hpp"

#include <grp.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <thread>

#include "gateway/base/argv.hpp"

namespace waybill::db {
namespace {

constexpr int child_cluster_fd = 3;

struct ExecArguments {
  char* const* arguments;
  std::optional<SystemAccount> account;
  // These become descriptors 0 to 3 in the child.
  std::array<int, child_cluster_fd + 1> descriptors;
  long max_descriptor_count;
  pid_t parent_pid;
};

// From here to run_child(), only async-signal-safe calls: other threads may have held locks at the fork.

[[noreturn]] void exit_child_with_error(std::string_view message) {
  [[maybe_unused]] const auto written = ::write(STDERR_FILENO, message.data(), message.size());
  ::_exit(127);
}

void remap_descriptors(ExecArguments& exec_arguments) {
  constexpr int first_unused_fd = child_cluster_fd + 1;
  for (auto& descriptor : exec_arguments.descriptors)
    descriptor = ::fcntl(descriptor, F_DUPFD, first_unused_fd);
  for (int target = 0; const int descriptor : exec_arguments.descriptors) {
    if (::dup2(descriptor, target++) < 0) exit_child_with_error("too many open files\n");
  }
  // Older kernels and some containers do not have close_range.
  if (::close_range(first_unused_fd, ~0U, 0) == 0) return;
  for (int descriptor = first_unused_fd; descriptor < exec_arguments.max_descriptor_count; ++descriptor)
    ::close(descriptor);
}

void reset_signals() {
  struct sigaction default_action{};
  default_action.sa_handler = SIG_DFL;
  for (int signal = 1; signal < NSIG; ++signal) ::sigaction(signal, &default_action, nullptr);
  sigset_t empty_set;
  ::sigemptyset(&empty_set);
  ::pthread_sigmask(SIG_SETMASK, &empty_set, nullptr);
}

[[noreturn]] void run_child(ExecArguments exec_arguments) {
  // Detaches from the terminal, so that on Ctrl-C the gateway can finish its work first.
  ::setsid();
  remap_descriptors(exec_arguments);
  if (const auto& account = exec_arguments.account; account) {
    // A user namespace may forbid this; it has no supplementary groups to give either.
    ::setgroups(0, nullptr);
    if (::setgid(account->group) != 0 || ::setuid(account->user) != 0) {
      exit_child_with_error("cannot change to PostgreSQL's user; run Waybill as an ordinary user\n");
    }
  }
  reset_signals();
  // Must follow setuid(), which clears the parent-death signal.
  ::prctl(PR_SET_PDEATHSIG, SIGINT);
  if (::getppid() != exec_arguments.parent_pid || ::chdir("/") != 0)
    exit_child_with_error("the gateway is gone\n");
  constexpr std::array<const char*, 4> environment{"PATH=/usr/bin:/bin", "LC_ALL=C", "TZ=UTC", nullptr};
  ::execve(exec_arguments.arguments[0], exec_arguments.arguments,
           const_cast<char* const*>(environment.data()));
  exit_child_with_error("cannot run PostgreSQL's program; check that its user may\n");
}

}  // namespace

bool poll_until(std::chrono::milliseconds timeout, const std::function<bool()>& predicate) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (!predicate()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

std::string ServerProcess::get_child_cluster_path(const UniqueFd& cluster_fd) {
  const bool has_proc = ::access("/proc/self/fd", F_OK) == 0;
  return has_proc ? "/proc/self/fd/" + std::to_string(child_cluster_fd) : cluster_fd.get_path().string();
}

Result<ServerProcess> ServerProcess::start(SpawnOptions options) {
  const auto dev_null = WB_TRY(UniqueFd::open("/dev/null", O_RDONLY));
  const auto arguments = make_argv(options.arguments);
  const ExecArguments exec_arguments{
      arguments.data(),
      options.account,
      {dev_null.get(), options.log_fd.get(), options.log_fd.get(), options.cluster_fd.get()},
      ::sysconf(_SC_OPEN_MAX),
      ::getpid()};
  const pid_t pid = ::fork();
  if (pid == 0) run_child(exec_arguments);
  if (pid < 0) return make_path_error("start", options.arguments.front());
  return ServerProcess(pid);
}

ServerProcess::~ServerProcess() {
  // Fast shutdown, then immediate shutdown, then kill. Committed data survives all three.
  for (const int signal : {SIGINT, SIGQUIT, SIGKILL}) {
    if (has_exited()) return;
    ::kill(pid_, signal);
    // A stopped process would not act on it.
    ::kill(pid_, SIGCONT);
    poll_until(std::chrono::seconds(10), [this] { return has_exited(); });
  }
}

bool ServerProcess::has_exited() {
  if (pid_ != 0 && ::waitpid(pid_, &exit_status_, WNOHANG) != 0) pid_ = 0;
  return pid_ == 0;
}

}  // namespace waybill::db
