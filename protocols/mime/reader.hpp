#pragma once

#include <optional>

#include "gateway/base/stream.hpp"

namespace waybill::mime {

// A Source with lookahead. It copies only the few bytes that straddle two chunks, and repeats the error once
// its source has failed. Owns or borrows the source, depending on the constructor; not thread-safe.
class Reader final : public Source {
 public:
  explicit Reader(Source& source) : source_(source) {}
  explicit Reader(std::unique_ptr<Source> source)
      : owned_source_(std::move(source)), source_(*owned_source_) {}

  // Returns the available bytes: at least `byte_count`, unless the input ends sooner. The view is valid until
  // the next peek() or next().
  Result<std::string_view> peek(std::size_t byte_count);
  // Consumes bytes that peek() has returned.
  void skip(std::size_t byte_count);
  Result<std::string_view> next() override;
  // The number of bytes consumed.
  std::uint64_t get_position() const { return position_; }

 private:
  void move_window_to_buffer();
  Status read_next_chunk();

  std::unique_ptr<Source> owned_source_;
  Source& source_;
  std::string_view window_;
  // The part of the source's chunk that follows the window.
  std::string_view pending_;
  std::string buffer_;
  bool is_buffered_ = false;
  // The number of trailing bytes of `buffer_` that also directly precede `pending_` in its chunk.
  std::size_t overlap_bytes_ = 0;
  bool has_ended_ = false;
  std::optional<Error> error_;
  std::uint64_t position_ = 0;
};

// Reads `source` to its end, and returns the number of bytes read.
Result<std::uint64_t> drain_source(Source& source);

}  // namespace waybill::mime
