#include "transports/http/response_serializer.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <boost/beast/http/status.hpp>

#include "gateway/base/strings.hpp"
#include "transports/http/limits.hpp"

namespace waybill::http {
namespace {

// Replaces control characters, to prevent header injection.
void append_header(std::string& header_block, std::string_view name, std::string_view value) {
  const auto is_control = [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7f; };
  const auto start_offset = static_cast<std::ptrdiff_t>(header_block.size());
  header_block.append(name).append(": ").append(value);
  std::replace_if(header_block.begin() + start_offset, header_block.end(), is_control, ' ');
  header_block += "\r\n";
}

std::string format_current_http_date() {
  auto date = format_mail_date(get_wall_time());
  return date.replace(date.rfind(' '), std::string::npos, " GMT");
}

bool may_have_body(int status) { return status != 204 && status != 304; }

std::string serialize_header_block(const HttpResponse& response, bool keep_alive) {
  const auto reason = boost::beast::http::obsolete_reason(boost::beast::http::int_to_status(response.status));
  auto header_block = "HTTP/1.1 " + std::to_string(response.status) + " ";
  header_block.append(reason.data(), reason.size()).append("\r\n");
  for (const auto& [name, value] : response.headers) {
    const bool is_framing_header =
        iequals(name, "Content-Length") || iequals(name, "Transfer-Encoding") || iequals(name, "Connection");
    if (!is_framing_header) append_header(header_block, name, value);
  }
  if (!response.headers.find("Date")) append_header(header_block, "Date", format_current_http_date());
  if (may_have_body(response.status))
    append_header(header_block, "Content-Length", std::to_string(response.body.size));
  append_header(header_block, "Connection", keep_alive ? "keep-alive" : "close");
  return header_block += "\r\n";
}

}  // namespace

HttpResponse make_plain_response(int status, const std::string& text) {
  HttpResponse response{status, {{"Content-Type", "text/plain; charset=utf-8"}}, Stream::of(text + "\n")};
  if (status == 503) response.headers.add("Retry-After", "1");
  return response;
}

ResponseSerializer::ResponseSerializer(HttpResponse response, Framing framing,
                                       std::function<void(bool)> on_written)
    : framing_(framing), on_written_(std::move(on_written)) {
  begin_response(std::move(response));
}

ResponseSerializer::~ResponseSerializer() {
  if (on_written_) on_written_(is_finished() && !is_undelivered_);
}

void ResponseSerializer::begin_response(HttpResponse response) {
  buffer_ = serialize_header_block(response, framing_.keep_alive);
  remaining_body_bytes_ =
      framing_.is_head_request || !may_have_body(response.status) ? 0 : response.body.size;
  source_.reset();
  body_ = std::move(response.body);
}

Status ResponseSerializer::append_body() {
  const auto target_size =
      buffer_.size() + std::min<std::uint64_t>(remaining_body_bytes_, limits::max_http_buffered_body_bytes);
  buffer_.reserve(target_size);
  while (buffer_.size() < target_size) {
    if (!source_) source_ = body_.open();
    if (unread_chunk_.empty()) unread_chunk_ = WB_TRY(source_->next());
    if (unread_chunk_.empty()) return fail(Code::truncated, "it is shorter than its stated size");
    const auto chunk = unread_chunk_.substr(0, target_size - buffer_.size());
    buffer_ += chunk;
    unread_chunk_.remove_prefix(chunk.size());
    remaining_body_bytes_ -= chunk.size();
  }
  return {};
}

bool ResponseSerializer::refill_buffer() {
  const bool is_first_call = !std::exchange(has_started_, true);
  if (!is_first_call) {
    if (!get_unsent_bytes().empty()) return true;
    buffer_.clear();
    sent_bytes_ = 0;
  }
  const auto read_status = append_body();
  if (read_status) return true;
  spdlog::error("cannot read the body of an HTTP response: {}", read_status.error().message);
  mark_undelivered();
  if (!is_first_call) return false;
  begin_response(make_plain_response(500, "the response could not be read; the gateway's log has the cause"));
  return append_body().has_value();
}

}  // namespace waybill::http
