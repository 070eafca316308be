#include "protocols/edi/scanner.hpp"

#include <fmt/core.h>

#include "protocols/edi/limits.hpp"

namespace waybill::edi {

bool is_line_break(char c) { return c == '\n' || c == '\r'; }

bool is_padding(char c) {
  constexpr char end_of_file_char = 0x1a;
  return c <= ' ' && (c == ' ' || (c >= '\t' && c <= '\r') || c == 0 || c == end_of_file_char);
}

std::string remove_line_breaks(std::string_view text) {
  std::string joined(text);
  std::erase_if(joined, is_line_break);
  return joined;
}

bool Scanner::refill_buffer() {
  if (!status_) return false;
  const auto chunk = source_.next();
  if (!chunk) status_ = std::unexpected(chunk.error());
  if (!chunk || chunk->empty()) return false;
  buffer_.erase(0, position_);
  discarded_bytes_ += std::exchange(position_, 0);
  buffer_ += *chunk;
  return true;
}

bool Scanner::skip_padding() {
  do {
    while (position_ < buffer_.size() && is_padding(buffer_[position_])) ++position_;
  } while (position_ == buffer_.size() && refill_buffer());
  return position_ < buffer_.size();
}

std::string_view Scanner::peek(std::size_t byte_count) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  while (skip_padding()) {
    while (get_unread_bytes().size() < std::max(byte_count, byte_order_mark.size()) && refill_buffer()) {
    }
    if (!get_unread_bytes().starts_with(byte_order_mark)) break;
    position_ += byte_order_mark.size();
  }
  return get_unread_bytes();
}

bool Scanner::next() {
  binary_length_.reset();
  if (!skip_padding()) return false;
  segment_offset_ = get_offset();
  return (has_binary_segments && buffer_[position_] == 'B' && start_binary_segment()) || scan_segment();
}

void Scanner::unread_segment() {
  position_ = segment_start_;
  is_truncated_ = false;
}

bool Scanner::start_binary_segment() {
  // The tag, a filter, 15 digits, their separators and a line break.
  constexpr std::size_t max_prefix_bytes = 32;
  const auto prefix = peek(max_prefix_bytes).substr(0, max_prefix_bytes);
  const auto tag = prefix.substr(0, 3);
  if ((tag != "BIN" && tag != "BDS") || prefix.size() < 4 || prefix[3] != delimiters.element) return false;
  const auto length_start = tag == "BIN" ? 3 : prefix.find(delimiters.element, 4);
  const auto length_end = length_start == std::string_view::npos
                              ? length_start
                              : prefix.find(delimiters.element, length_start + 1);
  binary_length_ = -1;
  if (length_end == std::string_view::npos) {
    consume_text(tag.size());
    return true;
  }
  binary_length_ =
      parse_integer(remove_line_breaks(prefix.substr(length_start + 1, length_end - length_start - 1)))
          .value_or(-1);
  consume_text(length_end + 1);
  return true;
}

bool Scanner::read_binary_data(Sink* sink) {
  auto remaining_bytes = *std::exchange(binary_length_, std::nullopt);
  while (remaining_bytes > 0 && status_ && (position_ < buffer_.size() || refill_buffer())) {
    const auto data = get_unread_bytes().substr(0, static_cast<std::size_t>(remaining_bytes));
    if (sink != nullptr) status_ = sink->write(data);
    position_ += data.size();
    remaining_bytes -= static_cast<std::int64_t>(data.size());
  }
  // The terminator must follow the data immediately.
  const bool at_line_end =
      position_ == buffer_.size() && !refill_buffer() && is_line_break(delimiters.terminator.front());
  return (at_line_end || (scan_segment() && text_.empty())) && remaining_bytes == 0;
}

bool Scanner::is_released(std::string_view preceding_text) const {
  bool is_escaped = false;
  for (; !preceding_text.empty(); preceding_text.remove_suffix(1)) {
    if (preceding_text.back() == delimiters.release) {
      is_escaped = !is_escaped;
    } else if (!is_line_break(preceding_text.back())) {
      break;
    }
  }
  return is_escaped;
}

bool Scanner::scan_segment() {
  const std::string_view terminator = delimiters.terminator;
  for (std::size_t search_offset = 0, after_released = 0;;) {
    const auto text = get_unread_bytes();
    const auto end = terminator.size() == 1 ? text.find(terminator.front(), search_offset)
                                            : text.find(terminator, search_offset);
    if (std::min(end, text.size()) > limits::max_edi_segment_bytes) {
      status_ =
          fail(Code::too_large, fmt::format("the segment at byte {} is longer than the limit of {} bytes",
                                            get_offset(), limits::max_edi_segment_bytes));
      return false;
    }
    if (end == std::string_view::npos) {
      search_offset = std::max(search_offset, text.size() - std::min(text.size(), terminator.size() - 1));
      if (!refill_buffer()) break;
    } else if (delimiters.release != 0 && is_released(text.substr(after_released, end - after_released))) {
      search_offset = after_released = end + 1;
    } else {
      consume_text(end);
      // Where each line is a segment, spaces at its end are a record's padding.
      if (is_line_break(terminator.front())) text_ = text_.substr(0, text_.find_last_not_of(' ') + 1);
      position_ += terminator.size();
      return true;
    }
  }
  // Editors drop the line ending of a file's last line. Any other missing terminator means truncation.
  is_truncated_ = !is_line_break(terminator.front());
  consume_text(get_unread_bytes().size());
  while (!text_.empty() && is_padding(text_.back())) text_.remove_suffix(1);
  return !is_truncated_ && status_;
}

void Scanner::consume_text(std::size_t size) {
  segment_start_ = position_;
  text_ = get_unread_bytes().substr(0, size);
  position_ += size;
  if (text_.contains('\n') || text_.contains('\r')) text_ = unwrapped_text_ = remove_line_breaks(text_);
}

}  // namespace waybill::edi
