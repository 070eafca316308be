#include "protocols/edi/character_set.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

namespace waybill::edi {
namespace {

bool is_ascii(unsigned char byte) { return byte < 0x80; }

// ISO 8859-1 has no characters there; Windows-1252 has.
bool is_c1_control(unsigned char byte) { return byte >= 0x80 && byte < 0xa0; }

bool is_utf8_text(std::string value) {
  std::erase_if(value, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; });
  return is_printable(value);
}

// Empty if `utf8` has a code point above U+00FF.
std::optional<std::string> convert_to_latin1(std::string_view utf8) {
  std::string latin1;
  for (std::size_t index = 0; index < utf8.size(); ++index) {
    const auto lead = static_cast<unsigned char>(utf8[index]);
    if (lead > 0xc3) return std::nullopt;
    latin1 += static_cast<char>(is_ascii(lead) ? lead : lead << 6 | (utf8[++index] & 0x3f));
  }
  return latin1;
}

}  // namespace

Status encode_value(std::string& value, std::string_view character_set) {
  if (std::ranges::all_of(value, is_ascii)) return {};
  const bool utf8 = is_utf8_text(value);
  if (character_set == "UNOW" || character_set == "UNOY") {
    if (utf8) return {};
    return fail(Code::edi_envelope, fmt::format("{} is not UTF-8 text, which the character_set {} requires",
                                                quote(value), character_set));
  }
  auto latin1 = utf8 ? convert_to_latin1(value) : value;
  if (character_set != "UNOC" || !latin1 || std::ranges::any_of(*latin1, is_c1_control)) {
    return fail(Code::edi_envelope, fmt::format("{} has a character that the character_set {} lacks",
                                                quote(value), character_set));
  }
  value = std::move(*latin1);
  return {};
}

}  // namespace waybill::edi
