#include <malloc.h>

#include <csignal>
#include <exception>

#include "gateway/base/limits.hpp"
#include "gateway/cli/arguments.hpp"
#include "gateway/cli/commands/command_registry.hpp"
#include "gateway/cli/commands/output.hpp"

namespace {

// Makes free() return large buffers to the system. By default glibc raises both thresholds once a large
// buffer is freed; each thread's heap then retains such buffers, so peak memory depends on thread scheduling.
void set_malloc_thresholds() {
  constexpr int mmap_threshold_bytes = 2 * waybill::limits::mib;
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs yet.
  mallopt(M_MMAP_THRESHOLD, mmap_threshold_bytes);
  mallopt(M_TRIM_THRESHOLD, 2 * mmap_threshold_bytes);
  // NOLINTEND(concurrency-mt-unsafe)
}

}  // namespace

int main(int argc, char** argv) try {
  using namespace waybill::cli;
  // A closed pipe or socket must return EPIPE instead of terminating the process.
  (void)std::signal(SIGPIPE, SIG_IGN);
  set_malloc_thresholds();
  const auto commands = get_all_commands();
  auto invocation = parse_command_line(commands, get_common_options(), argc, argv);
  if (!invocation.command) return invocation.exit_status;
  auto status = invocation.command->run(Arguments(std::move(invocation.values)));
  if (status) status = check_stdout();
  if (!status) print_error(status.error().message);
  return status ? 0 : 1;
} catch (const std::exception& error) {
  waybill::cli::print_error(error.what());
  return 1;
}
