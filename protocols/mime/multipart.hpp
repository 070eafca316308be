#pragma once

#include "protocols/mime/headers.hpp"

namespace waybill::mime {

// Splits a multipart body into its parts, byte for byte. As a Source it yields the current part, with its
// headers and without the line ending that belongs to the next boundary. Borrows `body`; not thread-safe.
class MultipartReader final : public Source {
 public:
  MultipartReader(Reader& body, const ParameterizedValue& content_type);

  // Skips the remainder of the preamble or the current part. Returns false after the last part.
  Result<bool> next_part();
  Result<std::string_view> next() override;

 private:
  struct Delimiter {
    std::size_t size = 0;
    bool is_closing = false;
    bool has_crlf = false;
  };

  std::optional<Delimiter> parse_delimiter(std::string_view line) const;
  void end_part(std::size_t offset, const Delimiter& delimiter);

  Reader& body_;
  // A line feed, two hyphens and the boundary.
  std::string delimiter_pattern_;
  // The delimiter that ended the preamble or the most recent part.
  Delimiter last_delimiter_;
  bool is_at_start_ = true;
  bool is_at_end_ = false;
};

// Returns a unique boundary, which content cannot contain by chance.
std::string generate_boundary();

}  // namespace waybill::mime
