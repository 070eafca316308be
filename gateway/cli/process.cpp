#include "gateway/cli/process.hpp"

#include <semaphore.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <atomic>
#include <csignal>

#include "gateway/base/thread_pool.hpp"

namespace waybill::cli {
namespace {

// Uses signal handlers rather than a blocked signal mask, which child processes would inherit.
sem_t stop_semaphore;
std::atomic<bool> stop_was_signalled = false;

extern "C" void handle_stop_signal(int /*number*/) {
  stop_was_signalled = true;
  sem_post(&stop_semaphore);
}

}  // namespace

void initialize_process(LogLevel log_level) {
  spdlog::set_default_logger(spdlog::stderr_color_mt("waybill"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %^%l%$ %v", spdlog::pattern_time_type::utc);
  set_thread_error_handler([](const char* message) { spdlog::error("background thread: {}", message); });
  spdlog::set_level(log_level == LogLevel::info ? spdlog::level::info : spdlog::level::warn);
  rlimit open_file_limit{};
  if (getrlimit(RLIMIT_NOFILE, &open_file_limit) != 0) return;
  open_file_limit.rlim_cur = open_file_limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &open_file_limit);
}

void install_stop_signal_handlers() {
  sem_init(&stop_semaphore, 0, 0);
  for (const int signal_number : {SIGTERM, SIGINT, SIGHUP}) {
    struct sigaction action{};
    sigaction(signal_number, nullptr, &action);
    const bool is_under_nohup = signal_number == SIGHUP && action.sa_handler == SIG_IGN;
    if (is_under_nohup) continue;
    action.sa_handler = handle_stop_signal;
    action.sa_flags = static_cast<int>(signal_number == SIGINT ? SA_RESTART | SA_RESETHAND : SA_RESTART);
    sigaction(signal_number, &action, nullptr);
  }
}

bool is_stop_signalled() { return stop_was_signalled; }

void wait_for_stop_signal() {
  while (!stop_was_signalled) sem_wait(&stop_semaphore);
}

StopSignalCallback::StopSignalCallback(std::function<void()> on_stop)
    : thread_([on_stop = std::move(on_stop)](const std::stop_token& stop_token) {
        while (!stop_was_signalled && !stop_token.stop_requested()) sem_wait(&stop_semaphore);
        if (stop_was_signalled) on_stop();
      }) {}

StopSignalCallback::~StopSignalCallback() {
  thread_.request_stop();
  sem_post(&stop_semaphore);
}

}  // namespace waybill::cli
