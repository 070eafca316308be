#pragma once

#include "gateway/base/stream.hpp"
#include "protocols/edi/segment.hpp"

namespace waybill::edi {

// Splits a stream into segments, buffering at most one chunk and one segment. Borrows `source`; not
// thread-safe.
class Scanner : NonCopyable {
 public:
  explicit Scanner(Source& source, Delimiters initial = {})
      : delimiters(std::move(initial)), source_(source) {}

  // Skips byte order marks, whitespace, padding and end-of-file characters, and returns the bytes that follow
  // without consuming them: at least `byte_count`, unless the stream ends.
  std::string_view peek(std::size_t byte_count);
  void skip(std::size_t byte_count) { position_ += byte_count; }

  // Returns false at the end of the stream, even within a segment, and if get_status() is an error.
  bool next();
  // The result is valid until the next call of any other method.
  Segment get_segment() const { return {text_, &delimiters}; }
  // Pushes the current segment back, so that it is scanned again.
  void unread_segment();

  // True for X12's BIN and BDS. The segment then ends before its data, which read_binary_data() must consume.
  bool has_binary_data() const { return binary_length_.has_value(); }
  // Copies the data to `sink`, if not null. Returns false unless it has the declared length.
  bool read_binary_data(Sink* sink = nullptr);

  std::uint64_t get_segment_offset() const { return segment_offset_; }
  std::uint64_t get_offset() const { return discarded_bytes_ + position_; }
  // The stream ended within a segment.
  bool is_truncated() const { return is_truncated_; }
  const Status& get_status() const { return status_; }

  Delimiters delimiters;
  bool has_binary_segments = false;

 private:
  std::string_view get_unread_bytes() const { return std::string_view(buffer_).substr(position_); }
  bool refill_buffer();
  bool skip_padding();
  bool start_binary_segment();
  bool scan_segment();
  bool is_released(std::string_view preceding_text) const;
  void consume_text(std::size_t size);

  Source& source_;
  std::string buffer_;
  std::size_t position_ = 0;
  std::size_t segment_start_ = 0;
  std::uint64_t discarded_bytes_ = 0;
  std::uint64_t segment_offset_ = 0;
  std::string_view text_;
  std::string unwrapped_text_;
  // Negative if the length is not a number.
  std::optional<std::int64_t> binary_length_;
  bool is_truncated_ = false;
  Status status_;
};

bool is_line_break(char c);
bool is_padding(char c);
std::string remove_line_breaks(std::string_view text);

}  // namespace waybill::edi
