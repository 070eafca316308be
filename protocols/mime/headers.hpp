#pragma once

#include "gateway/base/fields.hpp"
#include "protocols/mime/reader.hpp"

// Parses and formats MIME headers.
namespace waybill::mime {

inline constexpr std::string_view unknown_content_type = "application/octet-stream";

// The header lines at the start of an entity.
struct HeaderBlock {
  enum class Terminator { blank_line, end_of_input, other_text, too_long };

  // Unfolded and trimmed.
  Fields fields;
  // In bytes, including the blank line.
  std::size_t size = 0;
  Terminator terminator = Terminator::end_of_input;

  // Fails with Code::mime unless these are the complete headers of an entity.
  Status check_complete() const;
};

// The length of the first header, with its continuation lines and its line end.
std::size_t get_header_length(std::string_view text);
// Accepts both CRLF and LF line endings.
HeaderBlock parse_header_block(std::string_view text);
// Does not advance `reader`.
Result<HeaderBlock> peek_header_block(Reader& reader);
// The lines and the blank line after them. The fields must have passed check_header().
std::string format_header_block(const Fields& fields);
// Fails with Code::mime if `name` or `value` is not valid in a header line.
Status check_header(std::string_view name, std::string_view value);

// One trimmed line, with tabs as spaces.
std::string unfold_header(std::string_view value);
// Whether it is Content-Type, Content-Disposition or another header that describes an entity's body.
bool is_content_header(std::string_view name);

// A value such as `text/plain; charset="utf-8"`.
struct ParameterizedValue {
  // In lower case.
  std::string value;
  Fields parameters;

  static ParameterizedValue parse(std::string_view text);
};

ParameterizedValue get_content_type(const Fields& headers);

// Between quotation marks, with escapes.
std::string quote_string(std::string_view text);
// Reads the quoted string that starts `text`, and removes it from there.
std::string consume_quoted_string(std::string_view& text);

}  // namespace waybill::mime
