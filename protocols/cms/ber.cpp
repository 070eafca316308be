#include "protocols/cms/ber.hpp"

#include <openssl/objects.h>

#include <array>

#include "protocols/cms/limits.hpp"
#include "protocols/cms/openssl.hpp"

namespace waybill::cms {
namespace {

OpensslPtr<ASN1_OBJECT> parse_oid_object(const Element& oid) {
  if (oid.get_tag() != tag::oid) return nullptr;
  return parse_der(d2i_ASN1_OBJECT, oid.get_encoding());
}

}  // namespace

std::optional<BerHeader> BerHeader::parse(std::string_view bytes) {
  constexpr int high_tag_number_mask = 0x1f;
  if (bytes.size() < 2) return std::nullopt;
  const int tag = static_cast<unsigned char>(bytes[0]);
  const std::size_t length_byte = static_cast<unsigned char>(bytes[1]);
  if (tag == 0 || (tag & high_tag_number_mask) == high_tag_number_mask) return std::nullopt;
  if (length_byte < 0x80) return BerHeader{tag, length_byte, 2};
  if (length_byte == 0x80)
    return tag & tag::constructed ? std::optional(BerHeader{tag, {}, 2}) : std::nullopt;
  const auto size = 2 + length_byte - 0x80;
  if (size > max_header_bytes || size > bytes.size()) return std::nullopt;
  std::uint64_t length = 0;
  for (const unsigned char byte : bytes.substr(2, size - 2)) length = length << 8 | byte;
  // Lengths below 2^62 cannot overflow an offset.
  if (length >> 62 != 0) return std::nullopt;
  return BerHeader{tag, length, size};
}

Element::Element(std::string_view bytes, std::size_t depth) {
  const auto header = BerHeader::parse(bytes);
  if (!header || depth > limits::max_ber_depth) return;
  const auto remaining = bytes.substr(header->size);
  auto length = header->length.value_or(0);
  if (length > remaining.size()) return;
  while (!header->length && !remaining.substr(length).starts_with(std::string_view("\0\0", 2))) {
    const Element child(remaining.substr(length), depth + 1);
    if (!child) return;
    length += child.encoding_.size();
  }
  tag_ = header->tag;
  content_ = remaining.substr(0, length);
  encoding_ = bytes.substr(0, header->size + length + (header->length ? 0 : 2));
}

Element Element::pop_child() {
  const Element child(content_);
  content_.remove_prefix(child.encoding_.size());
  return child;
}

Element Element::pop_child(int tag) {
  return content_.starts_with(static_cast<char>(tag)) ? pop_child() : Element();
}

std::string Element::get_octets() const {
  if (!(tag_ & tag::constructed)) return std::string(content_);
  std::string joined;
  auto chunks = *this;
  while (const auto chunk = chunks.pop_child(tag::octets)) joined += chunk.content_;
  return joined;
}

int Element::get_nid() const { return OBJ_obj2nid(parse_oid_object(*this).get()); }

std::string Element::get_oid_name() const {
  std::array<char, 80> name{};
  const auto object = parse_oid_object(*this);
  if (!object || OBJ_obj2txt(name.data(), name.size(), object.get(), 0) <= 0)
    return "an unreadable algorithm";
  return name.data();
}

std::string encode_der(int tag, std::string_view content, std::uint64_t bytes_to_follow) {
  const auto length = content.size() + bytes_to_follow;
  std::string length_bytes;
  for (auto remaining = length; length >= 0x80 && remaining > 0; remaining >>= 8) {
    length_bytes.insert(length_bytes.begin(), static_cast<char>(remaining & 0xff));
  }
  std::string element{static_cast<char>(tag),
                      static_cast<char>(length_bytes.empty() ? length : 0x80 | length_bytes.size())};
  element.append(length_bytes).append(content);
  return element;
}

std::string encode_oid(int nid) {
  const auto* object = OBJ_nid2obj(nid);
  return encode_der(tag::oid, as_text(OBJ_get0_data(object), OBJ_length(object)));
}

std::string encode_small_integer(int value) {
  return encode_der(tag::integer, std::string(1, static_cast<char>(value)));
}

std::string encode_algorithm(int nid, std::string_view parameters) {
  return encode_der(tag::sequence, encode_oid(nid).append(parameters));
}

std::string encode_content_info(int nid, std::string_view content, std::uint64_t bytes_to_follow) {
  const auto inner = encode_der(tag::make_context_tag(0), encode_der(tag::sequence, content, bytes_to_follow),
                                bytes_to_follow);
  return encode_der(tag::sequence, encode_oid(nid) + inner, bytes_to_follow);
}

}  // namespace waybill::cms
