#include "protocols/cms/ber_reader.hpp"

#include <fmt/core.h>
#include <openssl/obj_mac.h>

#include "protocols/cms/limits.hpp"

namespace waybill::cms {

std::unexpected<Error> BerReader::make_malformed_error() const {
  return fail(code_, fmt::format("the {} is malformed or cut short at byte {}", structure_name_,
                                 input_.get_position()));
}

Result<BerHeader> BerReader::read_header(int tag) {
  const auto bytes = WB_TRY(input_.peek(BerHeader::max_header_bytes));
  const auto header = BerHeader::parse(bytes);
  if (!header || header->tag != tag) return make_malformed_error();
  if (input_.get_position() + header->size + header->length.value_or(0) > get_end_offset())
    return make_malformed_error();
  input_.skip(header->size);
  return *header;
}

Status BerReader::enter_element(int tag) {
  if (open_elements_.size() >= limits::max_ber_depth) return make_malformed_error();
  const auto header = WB_TRY(read_header(tag));
  open_elements_.push_back(
      {!header.length, header.length ? input_.get_position() + *header.length : get_end_offset()});
  return {};
}

Status BerReader::enter_content_info() {
  WB_TRY(enter_element(tag::sequence));
  WB_TRY(read_element(tag::oid));
  WB_TRY(enter_element(tag::make_context_tag(0)));
  WB_TRY(enter_element(tag::sequence));
  WB_TRY(read_element(tag::integer));
  return {};
}

Result<bool> BerReader::is_at_end() {
  if (!open_elements_.back().is_indefinite) return input_.get_position() == get_end_offset();
  const auto bytes = WB_TRY(input_.peek(2));
  return bytes.starts_with(std::string_view("\0\0", 2));
}

Status BerReader::leave_element() {
  const bool has_ended = WB_TRY(is_at_end());
  if (!has_ended) return make_malformed_error();
  if (open_elements_.back().is_indefinite) input_.skip(2);
  open_elements_.pop_back();
  return {};
}

Status BerReader::leave_all_elements() {
  while (!open_elements_.empty()) WB_TRY(leave_element());
  return {};
}

Result<bool> BerReader::has_next_tag(int tag) {
  if (input_.get_position() >= get_end_offset()) return false;
  const auto bytes = WB_TRY(input_.peek(1));
  return bytes.starts_with(static_cast<char>(tag));
}

Result<std::string> BerReader::read_element(int tag) {
  for (std::size_t peek_bytes = limits::kib; peek_bytes <= limits::max_cms_structure_bytes; peek_bytes *= 2) {
    const auto bytes = WB_TRY(input_.peek(peek_bytes)).substr(0, peek_bytes);
    const Element element(bytes);
    if (!element && bytes.size() == peek_bytes) continue;
    if (element.get_tag() != tag || input_.get_position() + element.get_encoding().size() > get_end_offset())
      return make_malformed_error();
    input_.skip(element.get_encoding().size());
    return std::string(element.get_encoding());
  }
  return fail(code_, fmt::format("the {} is malformed, or has a field larger than the limit of {} bytes",
                                 structure_name_, limits::max_cms_structure_bytes));
}

Result<std::string> BerReader::read_optional_element(int tag) {
  const bool is_present = WB_TRY(has_next_tag(tag));
  return is_present ? read_element(tag) : std::string();
}

Status BerReader::open_octets(int tag) {
  octets_depth_ = open_elements_.size();
  return open_chunk(tag);
}

Status BerReader::open_chunk(int tag) {
  const bool is_constructed = WB_TRY(has_next_tag(tag | tag::constructed));
  if (is_constructed) return enter_element(tag | tag::constructed);
  const auto header = WB_TRY(read_header(tag));
  remaining_chunk_bytes_ = *header.length;
  return {};
}

Result<std::string_view> BerReader::next() {
  while (remaining_chunk_bytes_ == 0) {
    if (open_elements_.size() <= octets_depth_) return std::string_view();
    const bool has_ended = WB_TRY(is_at_end());
    WB_TRY(has_ended ? leave_element() : open_chunk(tag::octets));
  }
  const auto bytes = WB_TRY(input_.peek(1)).substr(0, remaining_chunk_bytes_);
  if (bytes.empty()) return make_malformed_error();
  input_.skip(bytes.size());
  remaining_chunk_bytes_ -= bytes.size();
  return bytes;
}

Result<int> peek_content_type(mime::Reader& input) {
  const auto bytes =
      WB_TRY(input.peek(4 * BerHeader::max_header_bytes)).substr(0, 4 * BerHeader::max_header_bytes);
  const auto header = BerHeader::parse(bytes);
  return header && header->tag == tag::sequence ? Element(bytes.substr(header->size)).get_nid() : NID_undef;
}

Result<std::optional<ContentKind>> peek_content_kind(mime::Reader& input) {
  const int type = WB_TRY(peek_content_type(input));
  if (type == NID_pkcs7_enveloped || type == NID_id_smime_ct_authEnvelopedData) return ContentKind::enveloped;
  if (type == NID_id_smime_ct_compressedData) return ContentKind::compressed;
  if (type == NID_pkcs7_signed) return ContentKind::signed_data;
  return std::nullopt;
}

}  // namespace waybill::cms
