#include "gateway/engine/file_transfer/completeness.hpp"

#include <algorithm>
#include <array>

#include "gateway/base/byte_order_mark.hpp"
#include "gateway/base/strings.hpp"
#include "protocols/edifact/edifact.hpp"
#include "protocols/pgp/framing.hpp"
#include "protocols/x12/x12.hpp"
#include "protocols/xml/completeness.hpp"

namespace waybill::engine {
namespace {

Result<std::string> read_content_prefix(const Stream& content) {
  constexpr std::size_t prefix_bytes = 512;
  const auto source = content.open();
  std::string prefix;
  while (prefix.size() < prefix_bytes) {
    const auto chunk = WB_TRY(source->next());
    if (chunk.empty()) break;
    prefix += chunk.substr(0, prefix_bytes - prefix.size());
  }
  return prefix;
}

bool has_structured_extension(std::string_view file_name) {
  constexpr std::array extensions{".xml", ".edi", ".x12", ".edifact", ".pgp", ".gpg", ".asc"};
  const auto name = to_lowercase(file_name);
  return std::ranges::any_of(extensions, [&](const char* extension) { return name.ends_with(extension); });
}

Result<bool> is_truncated_edi(const Stream& content, const edi::Syntax& syntax) {
  // An ISA has 106 bytes, or a few more if it is wrapped.
  constexpr std::uint64_t max_header_bytes = 112;
  const auto envelopes = edi::parse_envelopes(*content.open(), syntax);
  if (!envelopes && envelopes.error().code == Code::too_large) return false;
  if (!envelopes) return std::unexpected(envelopes.error());
  if (!envelopes->errors.empty()) {
    const auto& syntax_error = envelopes->errors.back();
    return syntax_error.error_code == edi::SyntaxErrorCode::header &&
           content.size - syntax_error.offset < max_header_bytes;
  }
  if (envelopes->interchanges.empty()) return false;
  const auto& syntax_errors = envelopes->interchanges.back().errors;
  return std::ranges::find(syntax_errors, edi::SyntaxErrorCode::trailer_missing,
                           &edi::SyntaxError::error_code) != syntax_errors.end();
}

}  // namespace

Result<bool> is_visibly_incomplete(const Stream& content, std::string_view file_name) {
  const auto prefix = WB_TRY(read_content_prefix(content));
  if (prefix.empty()) return has_structured_extension(file_name);
  if (pgp::starts_message(prefix)) return pgp::is_truncated(*content.open());
  const auto text = trim(strip_utf8_bom(prefix));
  const bool is_utf16_xml = has_utf16_bom(prefix) && prefix.substr(2, 2).contains('<');
  if (text.starts_with('<') || is_utf16_xml) return xml::is_truncated(*content.open());
  for (const auto* syntax : {&x12::get_syntax(), &edifact::get_syntax()}) {
    if (syntax->is_interchange_start(edi::remove_line_breaks(text)))
      return is_truncated_edi(content, *syntax);
  }
  return false;
}

}  // namespace waybill::engine
