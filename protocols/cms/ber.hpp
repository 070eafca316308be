#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// In-memory ASN.1: parses BER and encodes DER.
namespace waybill::cms {

namespace tag {
inline constexpr int integer = 0x02;
inline constexpr int octets = 0x04;
inline constexpr int null = 0x05;
inline constexpr int oid = 0x06;
inline constexpr int utc_time = 0x17;
inline constexpr int generalized_time = 0x18;
inline constexpr int sequence = 0x30;
inline constexpr int set = 0x31;
// The tag bit which indicates that the content consists of further elements.
inline constexpr int constructed = 0x20;
constexpr int make_primitive_context_tag(int number) { return 0x80 | number; }
constexpr int make_context_tag(int number) { return 0xa0 | number; }
}  // namespace tag

struct BerHeader {
  static constexpr std::size_t max_header_bytes = 10;

  int tag = 0;
  // Empty for an indefinite length.
  std::optional<std::uint64_t> length;
  std::size_t size = 0;

  static std::optional<BerHeader> parse(std::string_view bytes);
};

// A non-owning view of one element. An absent or malformed element is empty, as are all its children, so
// callers need to check only the leaves that they use.
class Element {
 public:
  Element() = default;
  // The first element of `bytes`.
  explicit Element(std::string_view bytes) : Element(bytes, 0) {}

  explicit operator bool() const { return tag_ != 0; }
  int get_tag() const { return tag_; }
  std::string_view get_encoding() const { return encoding_; }
  // Excludes the children that pop_child() has removed.
  std::string_view get_content() const { return content_; }

  // Removes and returns the next child.
  Element pop_child();
  // As above, but returns an empty element unless the next child has `tag`.
  Element pop_child(int tag);

  // The value of an OCTET STRING, primitive or constructed.
  std::string get_octets() const;
  // The OpenSSL NID of an OBJECT IDENTIFIER, or NID_undef.
  int get_nid() const;
  // The name or dotted form of an OBJECT IDENTIFIER, for error messages.
  std::string get_oid_name() const;

 private:
  Element(std::string_view bytes, std::size_t depth);

  int tag_ = 0;
  std::string_view encoding_;
  std::string_view content_;
};

// An AlgorithmIdentifier.
struct AlgorithmIdentifier {
  explicit AlgorithmIdentifier(Element sequence)
      : oid(sequence.pop_child(tag::oid)), parameters(sequence.pop_child()) {}

  Element oid;
  Element parameters;
};

// Encodes the start of an element whose content continues for `bytes_to_follow` after `content`.
std::string encode_der(int tag, std::string_view content, std::uint64_t bytes_to_follow = 0);
std::string encode_oid(int nid);
// `value` must be in the range 0 to 127.
std::string encode_small_integer(int value);
std::string encode_algorithm(int nid, std::string_view parameters = {});
std::string encode_content_info(int nid, std::string_view content, std::uint64_t bytes_to_follow = 0);

}  // namespace waybill::cms
