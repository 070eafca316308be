#include "gateway/base/read_ahead.hpp"

#include <system_error>

#include "gateway/base/limits.hpp"
#include "gateway/base/thread_pool.hpp"

namespace waybill {
namespace {

// Below this size a thread costs more than it saves.
constexpr std::size_t read_ahead_threshold_bytes = 4 * limits::mib;
// Large enough to make thread synchronization rare. Three such buffers are in memory.
constexpr std::size_t read_ahead_buffer_bytes = 512 * limits::kib;

}  // namespace

Result<std::string_view> ReadAheadSource::next() {
  if (passed_through_bytes_ < read_ahead_threshold_bytes || !start_reader()) {
    const auto chunk = WB_TRY(inner_.next());
    passed_through_bytes_ += chunk.size();
    return chunk;
  }
  std::unique_lock lock(mutex_);
  state_changed_.wait(lock, [&] { return !next_chunk_.empty() || end_status_; });
  current_chunk_.clear();
  current_chunk_.swap(next_chunk_);
  state_changed_.notify_all();
  if (current_chunk_.empty()) WB_TRY(*end_status_);
  return current_chunk_;
}

// Without a thread the source is read directly, and starting one is tried again later.
bool ReadAheadSource::start_reader() {
  try {
    if (!reader_.joinable())
      reader_ = std::jthread([this](const std::stop_token& stop) { run_reader(stop); });
    return true;
  } catch (const std::system_error&) {
    passed_through_bytes_ = 0;
    return false;
  }
}

void ReadAheadSource::run_reader(const std::stop_token& stop) {
  std::string buffer;
  for (bool has_ended = false; !has_ended && !stop.stop_requested();) {
    Result<std::string_view> chunk;
    const bool is_read = call_catching_exceptions([&] {
      chunk = inner_.next();
      if (chunk) buffer += *chunk;
    });
    if (!is_read) chunk = make_transient_error(Code::internal, "reading a stream threw an exception");
    has_ended = !chunk || chunk->empty();
    if (!has_ended && buffer.size() < read_ahead_buffer_bytes) continue;
    std::unique_lock lock(mutex_);
    if (!state_changed_.wait(lock, stop, [&] { return next_chunk_.empty(); })) return;
    next_chunk_.swap(buffer);
    if (has_ended) end_status_ = chunk ? Status() : std::unexpected(chunk.error());
    state_changed_.notify_all();
  }
}

Stream ReadAheadSource::wrap(Stream stream) {
  return {stream.size, [open = std::move(stream.open)] { return std::make_unique<ReadAheadSource>(open()); }};
}

}  // namespace waybill
