#include "protocols/edi/detection.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "gateway/base/byte_order_mark.hpp"

namespace waybill::edi {
namespace {

struct Prefix {
  // Without leading white space and line breaks. Letters and digits are in ASCII.
  std::string text;
  // Empty if the encoding is compatible with ASCII.
  std::string_view encoding;
};

// The EBCDIC code pages agree on capitals, digits and white space. Any other byte becomes '*'.
char decode_ebcdic(unsigned char byte) {
  constexpr std::array<std::string_view, 4> rows{"*ABCDEFGHI", "*JKLMNOPQR", "**STUVWXYZ", "0123456789"};
  if (byte == 0x40) return ' ';
  if (byte == 0x0d || byte == 0x15 || byte == 0x25) return '\n';
  return byte >= 0xc0 && byte % 16 < 10 ? rows.at((byte - 0xc0) / 16)[byte % 16] : '*';
}

Prefix read_prefix(Scanner& scanner) {
  constexpr std::size_t prefix_bytes = 1024;
  const auto bytes = scanner.peek(prefix_bytes).substr(0, prefix_bytes);
  const auto normalise = [](std::string_view text) { return remove_line_breaks(trim(text)); };
  // peek() has skipped the NUL bytes that start big-endian text.
  if (has_utf16_bom(bytes) || (bytes.size() > 1 && bytes[1] == 0)) {
    std::string narrow(bytes.substr(has_utf16_bom(bytes) ? 2 : 0));
    std::erase(narrow, '\0');
    return {normalise(narrow), "UTF-16 or UTF-32"};
  }
  std::string decoded(bytes);
  std::ranges::transform(decoded, decoded.begin(), decode_ebcdic);
  decoded = normalise(decoded);
  if (decoded.starts_with("ISA") || decoded.starts_with("ST*") || decoded.starts_with("UN"))
    return {std::move(decoded), "EBCDIC"};
  return {normalise(bytes), ""};
}

Result<std::string> read_prefix_text(Source& source) {
  Scanner scanner(source);
  auto prefix = read_prefix(scanner);
  WB_TRY(scanner.get_status());
  return std::move(prefix.text);
}

bool starts_json_set(std::string text, std::string_view tag) {
  std::erase_if(text, is_padding);
  const auto segments = fmt::format(R"([["{}",)", tag);
  return text.starts_with(segments) || text.starts_with(R"({"segments":)" + segments);
}

}  // namespace

Result<bool> starts_interchange(Source& source, const Syntax& syntax) {
  return syntax.is_interchange_start(WB_TRY(read_prefix_text(source)));
}

Result<bool> starts_unenveloped_sets(Source& source, const Syntax& syntax) {
  const auto text = WB_TRY(read_prefix_text(source));
  return syntax.is_unenveloped_set_start(text) || starts_json_set(text, syntax.traits.set.open);
}

Status check_encoding(Scanner& scanner) {
  const auto encoding = read_prefix(scanner).encoding;
  if (encoding.empty()) return {};
  return fail(Code::edi_envelope,
              fmt::format("the encoding is {}, which is not supported; use UTF-8 or Latin-1", encoding));
}

}  // namespace waybill::edi
