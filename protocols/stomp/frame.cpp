#include "protocols/stomp/frame.hpp"

#include <algorithm>
#include <array>

#include "gateway/base/strings.hpp"

namespace waybill::stomp {
namespace {

constexpr std::string_view special_characters = "\r\n:\\";
constexpr std::string_view escape_codes = "rnc\\";
constexpr std::array<std::string_view, 4> server_commands{"MESSAGE", "RECEIPT", "ERROR", "CONNECTED"};

// CONNECT and CONNECTED frames are not escaped, for compatibility with STOMP 1.0.
bool has_escapes(std::string_view command) { return !command.starts_with("CONNECT"); }

void append_escaped(std::string& out, std::string_view text) {
  for (const char c : text) {
    const auto index = special_characters.find(c);
    if (index != std::string_view::npos) out += '\\';
    out += index == std::string_view::npos ? c : escape_codes[index];
  }
}

// An undefined escape stays as it is: dropping the connection would only bring the same message again.
std::string unescape_header(std::string_view text) {
  std::string out;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto index =
        text[i] == '\\' && i + 1 < text.size() ? escape_codes.find(text[i + 1]) : std::string_view::npos;
    out += index == std::string_view::npos ? text[i] : special_characters[index];
    if (index != std::string_view::npos) ++i;
  }
  return out;
}

bool is_essential_header(std::string_view name) {
  return name == "ack" || name == "message-id" || name == "subscription" || name == "content-length";
}

// A broker may send a text message without content-length even if it contains a NUL.
bool may_follow_frame(std::string_view remaining) {
  const auto could_start_with = [&](std::string_view command) {
    return command.starts_with(remaining.substr(0, command.size()));
  };
  return could_start_with("\n") || could_start_with("\r\n") ||
         std::ranges::any_of(server_commands, could_start_with);
}

// Converts Java's modified UTF-8, which ActiveMQ forwards, to standard UTF-8: NUL is C0 80, and a character
// beyond U+FFFF is two surrogates. Neither occurs in standard UTF-8. Unless `is_complete`, the last bytes
// remain in `text`.
std::string consume_modified_utf8(std::string& text, bool is_complete) {
  constexpr std::size_t pair_bytes = 6;
  const auto get_byte = [&](std::size_t offset) -> unsigned {
    return offset < text.size() ? text[offset] & 0xff : 0;
  };
  const auto get_surrogate_bits = [&](std::size_t offset) {
    return (get_byte(offset + 1) & 0x0f) << 6 | (get_byte(offset + 2) & 0x3f);
  };
  std::string out;
  std::size_t offset = 0;
  while (offset + (is_complete ? 1 : pair_bytes) <= text.size()) {
    if (get_byte(offset) == 0xc0 && get_byte(offset + 1) == 0x80) {
      out += '\0';
      offset += 2;
    } else if (get_byte(offset) == 0xed && get_byte(offset + 1) >> 4 == 0xa && get_byte(offset + 3) == 0xed &&
               get_byte(offset + 4) >> 4 == 0xb && offset + pair_bytes <= text.size()) {
      const auto code_point = 0x10000 + (get_surrogate_bits(offset) << 10 | get_surrogate_bits(offset + 3));
      out += static_cast<char>(0xf0 | code_point >> 18);
      for (const int shift : {12, 6, 0}) out += static_cast<char>(0x80 | (code_point >> shift & 0x3f));
      offset += pair_bytes;
    } else {
      out += text[offset++];
    }
  }
  text.erase(0, offset);
  return out;
}

}  // namespace

std::string write_frame(const FrameHeader& frame_header, std::string_view body, bool has_content_length) {
  auto out = frame_header.command + '\n';
  const auto append_token = [&](std::string_view text, char end) {
    if (has_escapes(frame_header.command)) {
      append_escaped(out, text);
    } else {
      out += text;
    }
    out += end;
  };
  for (const auto& [name, value] : frame_header.headers) {
    append_token(name, ':');
    append_token(value, '\n');
  }
  if (has_content_length) out += "content-length:" + std::to_string(body.size()) + '\n';
  out += '\n';
  out += body;
  out += '\0';
  return out;
}

Result<std::optional<FrameHeader>> Parser::read(std::string_view& bytes, Sink& body) {
  while (!bytes.empty()) {
    if (!is_in_body_) {
      WB_TRY(read_line(bytes));
    } else if (WB_TRY(read_body(bytes, body))) {
      return std::exchange(*this, {}).frame_header_;
    }
  }
  return std::nullopt;
}

Status Parser::read_line(std::string_view& bytes) {
  const auto end = bytes.find('\n');
  line_ += bytes.substr(0, std::min(end, limits::max_stomp_line_bytes + 1 - line_.size()));
  bytes.remove_prefix(end == std::string_view::npos ? bytes.size() : end + 1);
  if (end == std::string_view::npos) return {};
  if (line_.ends_with('\r')) line_.pop_back();
  return handle_line(std::exchange(line_, {}));
}

Status Parser::handle_line(std::string_view line) {
  if (frame_header_.command.empty()) {
    // An empty line between frames is a heartbeat.
    if (!line.empty() && std::ranges::count(server_commands, line) == 0)
      return fail(Code::bad_request, "this is not STOMP: a frame starts with " + quote(line));
    frame_header_.command = line;
    return {};
  }
  is_in_body_ = line.empty();
  if (is_in_body_) return {};
  const auto colon = std::min(line.find(':'), line.size());
  const auto name = line.substr(0, colon);
  const auto value = line.substr(std::min(colon + 1, line.size()));
  header_bytes_ += line.size();
  if (line.size() > limits::max_stomp_line_bytes ||
      (header_bytes_ > limits::max_stomp_header_bytes &&
       (!is_essential_header(name) || frame_header_.headers.find(name)))) {
    frame_header_.is_oversized = true;
    return {};
  }
  if (name == "content-length" && !remaining_body_bytes_) {
    const auto length = parse_integer(value).value_or(-1);
    if (length < 0) return fail(Code::bad_request, "a STOMP frame has the content-length " + quote(value));
    remaining_body_bytes_ = length;
  }
  const auto decode_token = [&](std::string_view raw) {
    return has_escapes(frame_header_.command) ? unescape_header(raw) : std::string(raw);
  };
  frame_header_.headers.add(decode_token(name), decode_token(value));
  return {};
}

Result<bool> Parser::read_body(std::string_view& bytes, Sink& body) {
  auto end = remaining_body_bytes_ ? *remaining_body_bytes_ : bytes.find('\0');
  while (!remaining_body_bytes_ && end != std::string_view::npos && !may_follow_frame(bytes.substr(end + 1)))
    end = bytes.find('\0', end + 1);
  const auto part = bytes.substr(0, end);
  if (remaining_body_bytes_) {
    WB_TRY(body.write(part));
  } else {
    pending_text_ += part;
    WB_TRY(body.write(consume_modified_utf8(pending_text_, part.size() < bytes.size())));
  }
  bytes.remove_prefix(part.size());
  if (remaining_body_bytes_) *remaining_body_bytes_ -= part.size();
  if (bytes.empty()) return false;
  if (bytes.front() != '\0')
    return fail(Code::bad_request, "a STOMP frame is longer than its content-length");
  bytes.remove_prefix(1);
  return true;
}

}  // namespace waybill::stomp
