#include "protocols/formats/pairs.hpp"

#include "gateway/base/strings.hpp"

namespace waybill::formats {
namespace {

constexpr std::string_view special_in_names = "\\,= ";
constexpr std::string_view special_in_values = "\\,";

std::string escape_characters(std::string_view text, std::string_view special_characters) {
  std::string result;
  for (const char c : text) result.append(special_characters.contains(c) ? "\\" : "").push_back(c);
  return result;
}

std::string unescape_characters(std::string_view text) {
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\' && i + 1 < text.size() && special_in_names.contains(text[i + 1])) ++i;
    result += text[i];
  }
  return result;
}

// Returns text.size() if `character` is not found.
std::size_t find_unescaped(std::string_view text, char character) {
  std::size_t offset = 0;
  while (offset < text.size() && text[offset] != character) offset += text[offset] == '\\' ? 2 : 1;
  return std::min(offset, text.size());
}

std::string_view trim_name(std::string_view name) {
  while (name.starts_with(' ')) name.remove_prefix(1);
  while (name.ends_with(' ') && !name.ends_with("\\ ")) name.remove_suffix(1);
  return name;
}

}  // namespace

std::string write_pairs(const Fields& pairs) {
  std::vector<std::string> entries;
  for (const auto& [name, value] : pairs) {
    entries.push_back(escape_characters(name, special_in_names) + '=' +
                      escape_characters(value, special_in_values));
  }
  return join(entries, ",");
}

Result<Fields> read_pairs(std::string_view text) {
  Fields pairs;
  while (!text.empty()) {
    const auto entry = text.substr(0, find_unescaped(text, ','));
    text.remove_prefix(std::min(entry.size() + 1, text.size()));
    if (trim(entry).empty()) continue;
    const auto equals = find_unescaped(entry, '=');
    const auto name = trim_name(entry.substr(0, equals));
    if (equals == entry.size() || name.empty()) {
      return fail(Code::bad_request, quote(entry) + " is not of the form name=value");
    }
    pairs.add(unescape_characters(name), unescape_characters(entry.substr(equals + 1)));
  }
  return pairs;
}

}  // namespace waybill::formats
