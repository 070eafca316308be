#include "protocols/formats/xml_names.hpp"

#include <libxml/parserInternals.h>

#include <array>
#include <charconv>
#include <cstdio>
#include <optional>

namespace waybill::formats {
namespace {

struct Escape {
  int character = 0;
  std::size_t length = 0;
};

// The _xHHHH_ or _xHHHHHHHH_ that starts the text.
std::optional<Escape> parse_escape(std::string_view text) {
  if (!text.starts_with("_x")) return std::nullopt;
  text = text.substr(0, 11);
  unsigned character = 0;
  const auto* end = std::from_chars(text.begin() + 2, text.end(), character, 16).ptr;
  const auto length = static_cast<std::size_t>(end - text.begin()) + 1;
  if ((length != 7 && length != 11) || end == text.end() || *end != '_' || character > 0x10ffff) {
    return std::nullopt;
  }
  return Escape{static_cast<int>(character), length};
}

bool is_name_character(int c, bool is_first) {
  return IS_LETTER(c) || c == '_' || (!is_first && (IS_DIGIT(c) || c == '.' || c == '-'));
}

}  // namespace

std::string to_element_name(std::string_view text) {
  std::string name;
  while (!text.empty()) {
    int length = static_cast<int>(std::min<std::size_t>(text.size(), 4));
    const int character = xmlGetUTF8Char(reinterpret_cast<const xmlChar*>(text.data()), &length);
    length = std::max(length, 1);
    // Any "_x" is escaped, since the escape of a later character could complete it to a false one.
    if (is_name_character(character, name.empty()) && !text.starts_with("_x")) {
      name += text.substr(0, length);
    } else {
      std::array<char, 16> escape{};
      (void)std::snprintf(escape.data(), escape.size(), "_x%0*X_", character > 0xffff ? 8 : 4, character);
      name += escape.data();
    }
    text.remove_prefix(length);
  }
  return name;
}

std::string from_element_name(std::string_view name) {
  std::string text;
  while (!name.empty()) {
    const auto escape = parse_escape(name);
    if (escape) {
      std::array<xmlChar, 8> bytes{};
      text.append(bytes.begin(), bytes.begin() + xmlCopyCharMultiByte(bytes.data(), escape->character));
    } else {
      text += name.front();
    }
    name.remove_prefix(escape ? escape->length : 1);
  }
  return text;
}

}  // namespace waybill::formats
