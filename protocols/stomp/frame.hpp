#pragma once

#include "gateway/base/fields.hpp"
#include "gateway/base/limits.hpp"
#include "gateway/base/stream.hpp"

namespace waybill::limits {

// Fits the largest field after escaping.
inline constexpr std::size_t max_stomp_line_bytes = 2 * max_fields_bytes;
// Beyond this size, only the headers required for framing and acknowledgment are kept.
inline constexpr std::size_t max_stomp_header_bytes = 4 * max_fields_bytes;

}  // namespace waybill::limits

// STOMP 1.2's frames, as a client writes and reads them.
namespace waybill::stomp {

struct FrameHeader {
  std::string command;
  Fields headers;
  // Some headers were dropped because they exceeded a size limit.
  bool is_oversized = false;
};

// Without `has_content_length`, `body` must contain no NUL, and JMS brokers create a text message from it.
std::string write_frame(const FrameHeader& frame_header, std::string_view body = "",
                        bool has_content_length = false);

// Incremental parser for server frames. Accepts chunks of any size, and streams the bodies. Not thread-safe.
class Parser {
 public:
  // Consumes `bytes` up to the end of the next frame, and then returns its header.
  Result<std::optional<FrameHeader>> read(std::string_view& bytes, Sink& body);

 private:
  Status read_line(std::string_view& bytes);
  Status handle_line(std::string_view line);
  Result<bool> read_body(std::string_view& bytes, Sink& body);

  FrameHeader frame_header_;
  std::string line_;
  // Trailing bytes of a body without content-length, which may be an incomplete character.
  std::string pending_text_;
  std::size_t header_bytes_ = 0;
  bool is_in_body_ = false;
  // Set only for a body with content-length.
  std::optional<std::uint64_t> remaining_body_bytes_;
};

}  // namespace waybill::stomp
