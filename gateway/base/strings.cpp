#include "gateway/base/strings.hpp"

#include <algorithm>
#include <charconv>

#include "gateway/base/limits.hpp"

namespace waybill {
namespace {

char to_lowercase_char(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

bool is_letter_or_digit(char c) {
  return (to_lowercase_char(c) >= 'a' && to_lowercase_char(c) <= 'z') || (c >= '0' && c <= '9');
}

// The length of the printable UTF-8 character that starts `text`, or 0.
std::size_t get_printable_char_length(std::string_view text) {
  const auto lead_byte = static_cast<unsigned char>(text.front());
  if (lead_byte < 0x80) return lead_byte >= 0x20 && lead_byte != 0x7f ? 1 : 0;
  const std::size_t length = lead_byte >= 0xf0 ? 4 : lead_byte >= 0xe0 ? 3 : 2;
  if (lead_byte < 0xc2 || lead_byte > 0xf4 || text.size() < length) return 0;
  char32_t code_point = lead_byte & (0x7fU >> length);
  for (const char c : text.substr(1, length - 1)) {
    if ((c & 0xc0) != 0x80) return 0;
    code_point = code_point << 6 | (c & 0x3f);
  }
  const char32_t min_code_point = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;
  const bool is_surrogate = code_point >= 0xd800 && code_point <= 0xdfff;
  return code_point >= min_code_point && code_point <= 0x10ffff && !is_surrogate ? length : 0;
}

std::size_t get_printable_prefix_length(std::string_view text) {
  std::size_t end = 0;
  while (end < text.size()) {
    const auto length = get_printable_char_length(text.substr(end));
    if (length == 0) break;
    end += length;
  }
  return end;
}

}  // namespace

bool iequals(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, to_lowercase_char, to_lowercase_char);
}

std::string to_lowercase(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), to_lowercase_char);
  return result;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view whitespace = " \t\r\n";
  const auto first = text.find_first_not_of(whitespace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(whitespace) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (auto end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string result;
  for (const auto& part : parts) result.append(&part == parts.data() ? "" : separator).append(part);
  return result;
}

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string hex;
  hex.reserve(bytes.size() * 2);
  for (const unsigned char byte : bytes) {
    hex += digits[byte >> 4];
    hex += digits[byte & 15];
  }
  return hex;
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

std::string escape_unprintable(std::string_view text) {
  std::string result;
  while (true) {
    const auto prefix_length = get_printable_prefix_length(text);
    result += text.substr(0, prefix_length);
    if (prefix_length == text.size()) return result;
    result += "\\x" + to_hex(text.substr(prefix_length, 1));
    text.remove_prefix(prefix_length + 1);
  }
}

bool is_printable(std::string_view text) { return get_printable_prefix_length(text) == text.size(); }

std::string quote(std::string_view text) {
  constexpr std::size_t max_quoted_bytes = 300;
  return '"' + escape_unprintable(text.substr(0, max_quoted_bytes)) +
         (text.size() > max_quoted_bytes ? "...\"" : "\"");
}

bool is_valid_name(std::string_view text) {
  const auto is_allowed = [](char c) { return is_letter_or_digit(c) || c == '.' || c == '_' || c == '-'; };
  return !text.empty() && text.size() <= limits::max_name_chars && is_letter_or_digit(text.front()) &&
         std::ranges::all_of(text, is_allowed);
}

}  // namespace waybill
