#pragma once

#include <string_view>

// Detects the byte order marks that Windows programs write at the start of text files.
namespace waybill {

inline std::string_view strip_utf8_bom(std::string_view text) {
  constexpr std::string_view bom = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(bom) ? bom.size() : 0);
}

inline bool has_utf16_bom(std::string_view text) {
  return text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF");
}

}  // namespace waybill
