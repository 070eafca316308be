#pragma once

#include <functional>
#include <thread>

#include "gateway/base/stream.hpp"

// Process-wide setup: logging, resource limits and stop signals.
namespace waybill::cli {

enum class LogLevel { info, warning };

// Sets up logging to stderr, and raises the open file limit to the hard limit.
void initialize_process(LogLevel log_level);

// Makes SIGTERM, SIGINT and SIGHUP request a graceful stop. A second SIGINT terminates the process
// immediately.
void install_stop_signal_handlers();
bool is_stop_signalled();
void wait_for_stop_signal();

// Owns a thread that calls `on_stop` if a stop signal arrives during this object's lifetime.
class StopSignalCallback : NonCopyable {
 public:
  explicit StopSignalCallback(std::function<void()> on_stop);
  ~StopSignalCallback() override;

 private:
  std::jthread thread_;
};

}  // namespace waybill::cli
