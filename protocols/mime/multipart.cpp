#include "protocols/mime/multipart.hpp"

#include <cstring>

#include "gateway/base/id.hpp"
#include "gateway/base/strings.hpp"
#include "protocols/mime/limits.hpp"

namespace waybill::mime {
namespace {

constexpr std::string_view delimiter_prefix = "\n--";
// The maximum length of a delimiter line after the boundary, including spaces and the line ending.
constexpr std::size_t max_delimiter_tail_bytes = 80;

std::size_t find_bytes(std::string_view text, std::string_view pattern, std::size_t start_offset) {
  if (start_offset >= text.size()) return std::string_view::npos;
  const auto* found =
      memmem(text.data() + start_offset, text.size() - start_offset, pattern.data(), pattern.size());
  return found ? static_cast<const char*>(found) - text.data() : std::string_view::npos;
}

}  // namespace

MultipartReader::MultipartReader(Reader& body, const ParameterizedValue& content_type)
    : body_(body),
      delimiter_pattern_(std::string(delimiter_prefix) + content_type.parameters.get("boundary")) {}

Result<bool> MultipartReader::next_part() {
  if (delimiter_pattern_ == delimiter_prefix)
    return fail(Code::mime, "the multipart Content-Type names no boundary");
  if (delimiter_pattern_.size() - delimiter_prefix.size() > limits::max_boundary_chars) {
    return fail(Code::mime, "the multipart boundary is longer than the limit of " +
                                std::to_string(limits::max_boundary_chars) + " characters");
  }
  WB_TRY(drain_source(*this));
  if (last_delimiter_.is_closing) return false;
  is_at_start_ = true;
  is_at_end_ = false;
  return true;
}

Result<std::string_view> MultipartReader::next() {
  if (is_at_end_) return std::string_view();
  const auto lookahead = delimiter_pattern_.size() + max_delimiter_tail_bytes;
  const auto text = WB_TRY(body_.peek(2 * lookahead));
  const bool is_last = text.size() < 2 * lookahead;
  if (const auto delimiter = std::exchange(is_at_start_, false) ? parse_delimiter(text) : std::nullopt) {
    end_part(0, *delimiter);
    return std::string_view();
  }
  const auto scannable_bytes = is_last ? text.size() : text.size() - lookahead;
  for (auto match_offset = find_bytes(text, delimiter_pattern_, 0); match_offset <= scannable_bytes;
       match_offset = find_bytes(text, delimiter_pattern_, match_offset + 1)) {
    const auto delimiter = parse_delimiter(text.substr(match_offset + 1));
    if (!delimiter) continue;
    // Where the framing has bare line feeds, a carriage return before one is content.
    const bool after_cr = match_offset > 0 && text[match_offset - 1] == '\r' &&
                          (last_delimiter_.has_crlf || delimiter->has_crlf);
    end_part(match_offset + 1, *delimiter);
    return text.substr(0, after_cr ? match_offset - 1 : match_offset);
  }
  if (is_last) {
    return fail(Code::mime, "the multipart body ends without its closing boundary " +
                                quote(std::string_view(delimiter_pattern_).substr(delimiter_prefix.size())));
  }
  body_.skip(scannable_bytes);
  return text.substr(0, scannable_bytes);
}

std::optional<MultipartReader::Delimiter> MultipartReader::parse_delimiter(std::string_view line) const {
  const auto dash_boundary = std::string_view(delimiter_pattern_).substr(1);
  if (!line.starts_with(dash_boundary)) return std::nullopt;
  const auto tail = line.substr(dash_boundary.size(), max_delimiter_tail_bytes);
  if (tail.starts_with("--") && (tail.size() == 2 || static_cast<unsigned char>(tail[2]) <= ' ')) {
    return Delimiter{dash_boundary.size() + 2, true, tail.starts_with("--\r")};
  }
  const auto end = tail.find_first_not_of(" \t\r");
  if (end == std::string_view::npos || tail[end] != '\n') return std::nullopt;
  return Delimiter{dash_boundary.size() + end + 1, false, end > 0 && tail[end - 1] == '\r'};
}

void MultipartReader::end_part(std::size_t offset, const Delimiter& delimiter) {
  body_.skip(offset + delimiter.size);
  last_delimiter_ = delimiter;
  is_at_end_ = true;
}

std::string generate_boundary() { return "=_" + Id::make().text(); }

}  // namespace waybill::mime
