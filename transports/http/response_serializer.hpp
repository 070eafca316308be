#pragma once

#include "gateway/interfaces/http.hpp"

namespace waybill::http {

// A text/plain response whose body is `text` and a newline.
HttpResponse make_plain_response(int status, const std::string& text);

// Response framing that is determined by the request.
struct Framing {
  bool is_head_request = false;
  bool keep_alive = false;
};

// Owns a response and serializes it into a sequence of buffers. Not thread-safe.
class ResponseSerializer : NonCopyable {
 public:
  ResponseSerializer(HttpResponse response, Framing framing, std::function<void(bool)> on_written);
  // Calls `on_written` with whether the whole response was delivered.
  ~ResponseSerializer() override;

  // Reads more of the body if the buffer is fully sent, which may block. If the first read fails, the
  // response becomes a 500. Returns false if a later read fails.
  bool refill_buffer();
  std::string_view get_unsent_bytes() const { return std::string_view(buffer_).substr(sent_bytes_); }
  void mark_sent(std::size_t byte_count) { sent_bytes_ += byte_count; }
  bool is_finished() const { return get_unsent_bytes().empty() && remaining_body_bytes_ == 0; }
  // Needed because a write to a disconnected client can succeed.
  void mark_undelivered() { is_undelivered_ = true; }

 private:
  void begin_response(HttpResponse response);
  Status append_body();

  Framing framing_;
  std::function<void(bool)> on_written_;
  Stream body_;
  std::unique_ptr<Source> source_;
  std::string_view unread_chunk_;
  std::uint64_t remaining_body_bytes_ = 0;
  std::string buffer_;
  std::size_t sent_bytes_ = 0;
  bool has_started_ = false;
  bool is_undelivered_ = false;
};

}  // namespace waybill::http
