#pragma once

#include <vector>

#include "protocols/cms/ber.hpp"
#include "protocols/mime/reader.hpp"

namespace waybill::cms {

// Streaming BER parser for input that is too large for memory. As a Source it yields the most recently opened
// OCTET STRING. Borrows `input`; not thread-safe.
class BerReader final : public Source {
 public:
  // Malformed input fails with `code`, and the error message names `structure_name`.
  BerReader(mime::Reader& input, Code code, std::string_view structure_name)
      : input_(input), code_(code), structure_name_(structure_name) {}

  Status enter_element(int tag);
  // Enters a ContentInfo and the structure in it, and skips that structure's version.
  Status enter_content_info();
  // Fails unless the open element has been consumed completely.
  Status leave_element();
  Status leave_all_elements();
  // Whether the open element has another child, with `tag`.
  Result<bool> has_next_tag(int tag);
  // Returns the complete encoding of the next element, up to limits::max_cms_structure_bytes.
  Result<std::string> read_element(int tag);
  // As read_element(), but returns an empty string if the next element has another tag.
  Result<std::string> read_optional_element(int tag);

  // `tag` is that of the primitive form. The constructed form is also accepted.
  Status open_octets(int tag);
  Result<std::string_view> next() override;

  std::unexpected<Error> make_malformed_error() const;

 private:
  struct OpenElement {
    bool is_indefinite = false;
    // The end of this element, or of the nearest enclosing element with a definite length.
    std::uint64_t end_offset = 0;
  };

  Result<bool> is_at_end();
  Result<BerHeader> read_header(int tag);
  Status open_chunk(int tag);
  std::uint64_t get_end_offset() const {
    return open_elements_.empty() ? UINT64_MAX : open_elements_.back().end_offset;
  }

  mime::Reader& input_;
  Code code_;
  std::string_view structure_name_;
  std::vector<OpenElement> open_elements_;
  std::size_t octets_depth_ = 0;
  std::uint64_t remaining_chunk_bytes_ = 0;
};

enum class ContentKind { enveloped, compressed, signed_data };

// The kind of the ContentInfo at the start of `input`, or nullopt for any other type. Consumes nothing.
Result<std::optional<ContentKind>> peek_content_kind(mime::Reader& input);
// The same content type as an OpenSSL NID.
Result<int> peek_content_type(mime::Reader& input);

}  // namespace waybill::cms
