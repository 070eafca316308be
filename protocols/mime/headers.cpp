#include "protocols/mime/headers.hpp"

#include <algorithm>

#include "gateway/base/strings.hpp"
#include "protocols/mime/limits.hpp"

namespace waybill::mime {
namespace {

bool is_header_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](char c) { return c > ' ' && c < 0x7f && c != ':'; });
}

std::string_view consume_until(std::string_view& text, std::string_view delimiters) {
  const auto token = text.substr(0, text.find_first_of(delimiters));
  text.remove_prefix(token.size());
  return trim(token);
}

std::string consume_parameter_value(std::string_view& text) {
  text = trim(text);
  const bool is_doubly_quoted =
      text.starts_with("\"\"") && text.size() > 2 && text[2] != ';' && text[2] != ' ';
  if (!text.starts_with('"') || is_doubly_quoted) return std::string(consume_until(text, ";"));
  auto value = consume_quoted_string(text);
  consume_until(text, ";");
  return value;
}

}  // namespace

Status HeaderBlock::check_complete() const {
  if (terminator == Terminator::other_text)
    return fail(Code::mime, "a line among the MIME headers is not a header");
  if (terminator == Terminator::too_long) {
    return fail(Code::mime, "the MIME headers are longer than the limit of " +
                                std::to_string(limits::max_mime_header_bytes) + " bytes");
  }
  return {};
}

std::size_t get_header_length(std::string_view text) {
  for (auto end = text.find('\n'); end != std::string_view::npos; end = text.find('\n', end + 1)) {
    if (end + 1 == text.size() || (text[end + 1] != ' ' && text[end + 1] != '\t')) return end + 1;
  }
  return text.size();
}

HeaderBlock parse_header_block(std::string_view text) {
  HeaderBlock header_block;
  while (header_block.size < text.size()) {
    const auto remaining = text.substr(header_block.size);
    if (remaining.starts_with('\n') || remaining.starts_with("\r\n")) {
      header_block.size += remaining.find('\n') + 1;
      header_block.terminator = HeaderBlock::Terminator::blank_line;
      break;
    }
    const auto line = remaining.substr(0, get_header_length(remaining));
    const auto colon = line.find(':');
    const auto name = trim(line.substr(0, colon));
    if (colon == std::string_view::npos || !is_header_name(name)) {
      header_block.terminator = HeaderBlock::Terminator::other_text;
      break;
    }
    header_block.fields.add(std::string(name), unfold_header(line.substr(colon + 1)));
    header_block.size += line.size();
  }
  return header_block;
}

Result<HeaderBlock> peek_header_block(Reader& reader) {
  for (std::size_t peek_bytes = limits::kib;; peek_bytes *= 2) {
    const auto text = WB_TRY(reader.peek(peek_bytes)).substr(0, peek_bytes);
    auto header_block = parse_header_block(text);
    const bool is_last_line_complete = text.find('\n', header_block.size) != std::string_view::npos;
    if (header_block.terminator == HeaderBlock::Terminator::blank_line || is_last_line_complete ||
        text.size() < peek_bytes)
      return header_block;
    if (peek_bytes >= limits::max_mime_header_bytes) {
      header_block.terminator = HeaderBlock::Terminator::too_long;
      return header_block;
    }
  }
}

std::string format_header_block(const Fields& fields) {
  std::string text;
  for (const auto& [name, value] : fields) text.append(name).append(": ").append(value).append("\r\n");
  return text + "\r\n";
}

Status check_header(std::string_view name, std::string_view value) {
  if (!is_header_name(name)) return fail(Code::mime, quote(name) + " cannot be the name of a header");
  if (!is_printable(value)) {
    return fail(Code::mime, std::string(name) + " must be printable text, and " + quote(value) + " is not");
  }
  return {};
}

std::string unfold_header(std::string_view value) {
  std::string line(trim(value));
  std::erase_if(line, [](char c) { return c == '\r' || c == '\n'; });
  std::ranges::replace(line, '\t', ' ');
  return line;
}

bool is_content_header(std::string_view name) {
  constexpr std::string_view prefix = "Content-";
  return iequals(name.substr(0, prefix.size()), prefix);
}

ParameterizedValue ParameterizedValue::parse(std::string_view text) {
  ParameterizedValue parsed{to_lowercase(consume_until(text, ";")), {}};
  while (!text.empty()) {
    text.remove_prefix(1);
    const auto name = consume_until(text, "=;");
    if (!text.starts_with('=')) continue;
    text.remove_prefix(1);
    parsed.parameters.add(std::string(name), consume_parameter_value(text));
  }
  return parsed;
}

ParameterizedValue get_content_type(const Fields& headers) {
  return ParameterizedValue::parse(unfold_header(headers.find("Content-Type").value_or("")));
}

std::string quote_string(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') result += '\\';
    result += c;
  }
  return result + '"';
}

std::string consume_quoted_string(std::string_view& text) {
  std::string value;
  std::size_t offset = 1;
  for (; offset < text.size() && text[offset] != '"'; ++offset) {
    // Any other backslash is kept, because senders do not escape Windows paths.
    if (text.substr(offset).starts_with("\\\"") || text.substr(offset).starts_with("\\\\")) ++offset;
    value += text[offset];
  }
  text.remove_prefix(std::min(offset + 1, text.size()));
  return value;
}

}  // namespace waybill::mime
