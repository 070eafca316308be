#include "protocols/mime/reader.hpp"

#include <algorithm>

namespace waybill::mime {

Result<std::string_view> Reader::peek(std::size_t byte_count) {
  constexpr std::size_t min_copy_bytes = 256;
  while (window_.size() < byte_count && !has_ended_) {
    if (pending_.empty()) {
      WB_TRY(read_next_chunk());
    } else if (window_.size() <= overlap_bytes_) {
      window_ = {pending_.data() - window_.size(), window_.size() + pending_.size()};
      pending_ = {};
      is_buffered_ = false;
    } else {
      move_window_to_buffer();
      const auto appended = pending_.substr(0, std::max(byte_count - window_.size(), min_copy_bytes));
      window_ = buffer_.append(appended);
      pending_.remove_prefix(appended.size());
      overlap_bytes_ += appended.size();
    }
  }
  return window_;
}

void Reader::skip(std::size_t byte_count) {
  window_.remove_prefix(byte_count);
  position_ += byte_count;
}

Result<std::string_view> Reader::next() {
  const auto chunk = WB_TRY(peek(1));
  skip(chunk.size());
  return chunk;
}

void Reader::move_window_to_buffer() {
  window_ = is_buffered_ ? buffer_.erase(0, buffer_.size() - window_.size()) : buffer_.assign(window_);
  is_buffered_ = true;
}

Status Reader::read_next_chunk() {
  if (error_) return std::unexpected(*error_);
  move_window_to_buffer();
  overlap_bytes_ = 0;
  const auto chunk = source_.next();
  if (!chunk) return std::unexpected(error_.emplace(chunk.error()));
  pending_ = *chunk;
  has_ended_ = pending_.empty();
  return {};
}

Result<std::uint64_t> drain_source(Source& source) {
  for (std::uint64_t size = 0;;) {
    const auto chunk = WB_TRY(source.next());
    if (chunk.empty()) return size;
    size += chunk.size();
  }
}

}  // namespace waybill::mime
