#include "gateway/cli/commands/output.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "gateway/base/limits.hpp"
#include "gateway/base/strings.hpp"
#include "gateway/client/file.hpp"

namespace waybill::cli {
namespace {

// Serializes output lines, and erases the progress line before writing one.
class Terminal {
 public:
  void write_line(int descriptor, const std::string& text) {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(is_progress_shown_, false)) std::ignore = stderr_->write(erase_line);
    if (descriptor == STDERR_FILENO) {
      std::ignore = stderr_->write(text + '\n');
    } else if (stdout_status_) {
      stdout_status_ = stdout_->write(text + '\n');
    }
  }

  void write_progress(const std::string& text) {
    const std::scoped_lock lock(mutex_);
    if (is_progress_shown_ || !text.empty()) std::ignore = stderr_->write(erase_line + text);
    is_progress_shown_ = !text.empty();
  }

  Status get_stdout_status() {
    const std::scoped_lock lock(mutex_);
    return stdout_status_;
  }

 private:
  static constexpr const char* erase_line = "\r\033[K";
  std::mutex mutex_;
  std::shared_ptr<client::File> stdout_ = client::File::duplicate_standard_stream(STDOUT_FILENO);
  std::shared_ptr<client::File> stderr_ = client::File::duplicate_standard_stream(STDERR_FILENO);
  Status stdout_status_;
  bool is_progress_shown_ = false;
};

Terminal& get_terminal() {
  static Terminal instance;
  return instance;
}

std::string escape_lines(std::string_view text) {
  std::vector<std::string> lines;
  for (const auto line : split(text, '\n')) lines.push_back(escape_unprintable(line));
  return join(lines, "\n");
}

}  // namespace

void print_line(std::string_view text) { get_terminal().write_line(STDOUT_FILENO, escape_lines(text)); }
void print_notice(std::string_view text) { get_terminal().write_line(STDERR_FILENO, escape_lines(text)); }
void print_error(std::string_view text) { print_notice("waybill: " + std::string(text)); }
void print_raw_line(std::string_view text) { get_terminal().write_line(STDOUT_FILENO, std::string(text)); }
Status check_stdout() { return get_terminal().get_stdout_status(); }

void print_table(const TableRows& rows) {
  // A value longer than this shifts only its own row, instead of widening the column.
  constexpr std::size_t max_column_width = 60;
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], std::min(escape_unprintable(row[i]).size(), max_column_width));
    }
  }
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i)
      line += fmt::format("{:<{}}  ", escape_unprintable(row[i]), widths[i]);
    line.erase(line.find_last_not_of(' ') + 1);
    print_raw_line(line);
  }
}

std::string format_byte_size(std::uint64_t bytes) {
  if (bytes < limits::kib) return fmt::format("{} B", bytes);
  constexpr std::array units{"KiB", "MiB", "GiB"};
  auto size = static_cast<double>(bytes) / limits::kib;
  std::size_t unit_index = 0;
  for (; size >= limits::kib && unit_index + 1 < units.size(); ++unit_index) size /= limits::kib;
  return fmt::format("{:.1f} {}", size, units.at(unit_index));
}

ProgressIndicator::ProgressIndicator(std::string label, std::uint64_t total_bytes)
    : label_(std::move(label)), total_bytes_(total_bytes) {
  if (total_bytes_ <= limits::max_inline_blob_bytes || isatty(STDERR_FILENO) == 0) return;
  redraw_task_.emplace([this] {
    draw();
    return Duration(200);
  });
}

ProgressIndicator::~ProgressIndicator() {
  if (!redraw_task_) return;
  redraw_task_.reset();
  get_terminal().write_progress("");
}

void ProgressIndicator::draw() {
  const auto elapsed_ms = std::chrono::duration_cast<Duration>(now() - start_time_).count();
  if (elapsed_ms < 500) return;
  const auto transferred_bytes = static_cast<std::uint64_t>(transferred_bytes_.load());
  get_terminal().write_progress(
      fmt::format("{} {}%, {} of {}, {}/s", label_, transferred_bytes * 100 / total_bytes_,
                  format_byte_size(transferred_bytes), format_byte_size(total_bytes_),
                  format_byte_size(transferred_bytes * 1000 / elapsed_ms)));
}

Status copy_with_progress(const Stream& input, Sink& sink, const std::string& label) {
  ProgressIndicator progress(label, input.size);
  const auto source = input.open();
  while (true) {
    const auto chunk = WB_TRY(source->next());
    if (chunk.empty()) return {};
    WB_TRY(sink.write(chunk));
    progress.add(std::ssize(chunk));
  }
}

}  // namespace waybill::cli
