#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "gateway/base/thread_pool.hpp"

// Terminal output of the commands: lines, tables and transfer progress.
namespace waybill::cli {

// The print functions write whole lines and are thread-safe. Control characters other than newline are
// escaped as \xNN. print_line() writes a result to stdout.
void print_line(std::string_view text);
// Status and error messages, on stderr.
void print_notice(std::string_view text);
void print_error(std::string_view text);
// Writes a line to stdout without escaping, for machine-readable output.
void print_raw_line(std::string_view text);
// Fails if an earlier write to stdout failed.
Status check_stdout();

// The first row is the header.
using TableRows = std::vector<std::vector<std::string>>;
void print_table(const TableRows& rows);

// "512 B", "4.1 KiB"
std::string format_byte_size(std::uint64_t bytes);

// Shows the progress of a large transfer after 500 ms, if stderr is a terminal. Owns a redraw thread; add()
// is thread-safe.
class ProgressIndicator : NonCopyable {
 public:
  ProgressIndicator(std::string label, std::uint64_t total_bytes);
  ~ProgressIndicator() override;

  void add(std::int64_t bytes) { transferred_bytes_ += bytes; }

 private:
  void draw();

  const std::string label_;
  const std::uint64_t total_bytes_;
  const Time start_time_ = now();
  std::atomic<std::int64_t> transferred_bytes_ = 0;
  std::optional<PeriodicTask> redraw_task_;
};

Status copy_with_progress(const Stream& input, Sink& sink, const std::string& label);

}  // namespace waybill::cli
