#include "protocols/mail/tnef.hpp"

#include <glib.h>

#include <map>
#include <memory>
#include <numeric>

#include "gateway/base/limits.hpp"
#include "gateway/base/strings.hpp"
#include "protocols/mime/encoded_words.hpp"
#include "protocols/mime/headers.hpp"
#include "protocols/mime/limits.hpp"

// The layout is that of [MS-OXTNEF]. Only the attributes of attachments are interpreted.
namespace waybill::mail {
namespace {

// The stream is parsed in memory. Mail servers accept far less than this.
constexpr std::size_t max_tnef_bytes = 48 * limits::mib;
constexpr std::size_t guid_bytes = 16;

constexpr std::uint32_t rendering_attribute = 0x69002;
constexpr std::uint32_t title_attribute = 0x18010;
constexpr std::uint32_t data_attribute = 0x6800f;
constexpr std::uint32_t properties_attribute = 0x69005;

// A property's tag has its id in the upper half and its type in the lower.
constexpr std::uint32_t data_property = 0x3701'0000;
constexpr std::uint32_t long_file_name_property = 0x3707'0000;
constexpr std::uint32_t mime_type_property = 0x370e'0000;
constexpr std::uint32_t content_id_property = 0x3712'0000;
constexpr std::uint32_t first_named_property = 0x8000'0000;
constexpr std::uint32_t object_type = 0x0d;
constexpr std::uint32_t string_type = 0x1e;
constexpr std::uint32_t unicode_type = 0x1f;
constexpr std::uint32_t binary_type = 0x102;
constexpr std::uint32_t multi_value_flag = 0x1000;

struct TnefAttachment {
  std::string_view title;
  std::optional<std::string_view> data;
  // By tag, those of the four ids above.
  std::map<std::uint32_t, std::string_view> properties;
};

std::unexpected<Error> make_tnef_error(const std::string& description) {
  return fail(Code::mime, "its TNEF attachment (winmail.dat) " + description);
}

// These consume from the front of `input`.
Result<std::string_view> read_tnef_bytes(std::string_view& input, std::size_t size) {
  if (size > input.size()) return make_tnef_error("is truncated or corrupt");
  const auto bytes = input.substr(0, size);
  input.remove_prefix(size);
  return bytes;
}

Result<std::uint32_t> read_little_endian(std::string_view& input, std::size_t size = 4) {
  const auto bytes = WB_TRY(read_tnef_bytes(input, size));
  return std::accumulate(bytes.rbegin(), bytes.rend(), std::uint32_t{0},
                         [](std::uint32_t value, unsigned char byte) { return value << 8 | byte; });
}

// A length, and that many bytes padded to a multiple of four.
Result<std::string_view> read_padded_value(std::string_view& input) {
  const auto size = WB_TRY(read_little_endian(input));
  const auto value = WB_TRY(read_tnef_bytes(input, size));
  input.remove_prefix(std::min<std::size_t>(input.size(), (4 - size % 4) % 4));
  return value;
}

std::size_t get_fixed_value_size(std::uint32_t type) {
  constexpr std::uint32_t guid_type = 0x48;
  // Double, currency, application time, 64-bit integer and system time.
  const bool has_eight_bytes = type == 0x05 || type == 0x06 || type == 0x07 || type == 0x14 || type == 0x40;
  if (has_eight_bytes) return 8;
  return type == guid_type ? guid_bytes : 4;
}

Status read_property(std::string_view& input, TnefAttachment& attachment) {
  const auto tag = WB_TRY(read_little_endian(input));
  if (tag >= first_named_property) {
    WB_TRY(read_tnef_bytes(input, guid_bytes));
    const bool has_string_name = WB_TRY(read_little_endian(input)) != 0;
    WB_TRY(has_string_name ? read_padded_value(input) : read_tnef_bytes(input, 4));
  }
  const auto id = tag & 0xffff'0000;
  const auto type = tag & 0xffff & ~multi_value_flag;
  const bool has_length =
      type == object_type || type == string_type || type == unicode_type || type == binary_type;
  const bool is_used = id == data_property || id == long_file_name_property || id == mime_type_property ||
                       id == content_id_property;
  std::uint32_t value_count = 1;
  if (has_length || (tag & multi_value_flag) != 0) value_count = WB_TRY(read_little_endian(input));
  for (; value_count > 0; --value_count) {
    const auto value =
        WB_TRY(has_length ? read_padded_value(input) : read_tnef_bytes(input, get_fixed_value_size(type)));
    if (is_used) attachment.properties.emplace(tag, value);
  }
  return {};
}

Status read_attribute(std::string_view& input, std::vector<TnefAttachment>& attachments) {
  WB_TRY(read_tnef_bytes(input, 1));
  const auto id = WB_TRY(read_little_endian(input));
  const auto size = WB_TRY(read_little_endian(input));
  auto data = WB_TRY(read_tnef_bytes(input, size));
  const auto checksum = WB_TRY(read_little_endian(input, 2));
  if (id != rendering_attribute && id != title_attribute && id != data_attribute &&
      id != properties_attribute)
    return {};
  const auto add_byte = [](std::uint16_t sum, unsigned char byte) {
    return static_cast<std::uint16_t>(sum + byte);
  };
  if (std::accumulate(data.begin(), data.end(), std::uint16_t{0}, add_byte) != checksum)
    return make_tnef_error("is corrupt: an attachment's checksum is wrong");

  // A second content must not replace the first, even where the attribute that starts an attachment is
  // missing.
  if (id == rendering_attribute || attachments.empty() || (id == data_attribute && attachments.back().data))
    attachments.emplace_back();
  if (attachments.size() > limits::max_attachment_count)
    return fail(Code::too_large,
                "its winmail.dat has over " + std::to_string(limits::max_attachment_count) + " attachments");
  auto& attachment = attachments.back();
  if (id == title_attribute) attachment.title = data;
  if (id == data_attribute) attachment.data = data;
  if (id != properties_attribute) return {};
  for (auto count = WB_TRY(read_little_endian(data)); count > 0; --count)
    WB_TRY(read_property(data, attachment));
  return {};
}

std::string_view get_property(const TnefAttachment& attachment, std::uint32_t tag) {
  const auto found = attachment.properties.find(tag);
  return found == attachment.properties.end() ? std::string_view() : found->second;
}

std::string decode_terminated_text(std::string_view bytes) {
  return mime::decode_words(bytes.substr(0, bytes.find('\0')));
}

std::string get_text_property(const TnefAttachment& attachment, std::uint32_t id) {
  const std::string utf16(get_property(attachment, id | unicode_type));
  if (utf16.empty()) return decode_terminated_text(get_property(attachment, id | string_type));
  const std::unique_ptr<char, decltype(&g_free)> utf8(
      g_convert(utf16.data(), std::ssize(utf16), "UTF-8", "UTF-16LE", nullptr, nullptr, nullptr), g_free);
  return utf8 ? utf8.get() : "";
}

Result<std::string_view> get_attachment_content(const TnefAttachment& attachment, const std::string& name) {
  if (const auto object = get_property(attachment, data_property | object_type); !object.empty()) {
    const auto item = object.substr(std::min(guid_bytes, object.size()));
    if (has_tnef_signature(item)) return item;
    return make_tnef_error("holds " + quote(name) + " as an OLE object, not as a file");
  }
  if (attachment.data) return *attachment.data;
  const auto binary = get_property(attachment, data_property | binary_type);
  if (binary.empty()) return make_tnef_error("has no content for " + quote(name));
  return binary;
}

Result<mime::BodyPart> store_tnef_attachment(const TnefAttachment& attachment, BlobStore& store) {
  auto name = get_text_property(attachment, long_file_name_property);
  if (name.empty()) name = decode_terminated_text(attachment.title);
  auto type = escape_unprintable(get_text_property(attachment, mime_type_property));
  if (type.empty() || to_lowercase(type).starts_with("multipart/")) type = mime::unknown_content_type;
  const auto bytes = WB_TRY(get_attachment_content(attachment, name));
  ViewSource source(bytes);
  auto content = WB_TRY(store.write_blob(source));
  return mime::BodyPart{.is_addressable = !get_text_property(attachment, content_id_property).empty(),
                        .document = {std::move(content), std::move(type), mime::sanitize_file_name(name)}};
}

}  // namespace

bool has_tnef_signature(std::string_view prefix) { return prefix.starts_with("\x78\x9f\x3e\x22"); }

Result<std::vector<mime::BodyPart>> read_tnef_attachments(const Blob& content, BlobStore& store) {
  constexpr std::size_t signature_and_key_bytes = 6;
  const auto bytes = WB_TRY(content.read(max_tnef_bytes));
  if (!has_tnef_signature(bytes)) return make_tnef_error("lacks the TNEF signature");
  std::string_view input = bytes;
  WB_TRY(read_tnef_bytes(input, signature_and_key_bytes));
  std::vector<TnefAttachment> attachments;
  // Some mail servers append a line end.
  while (input.find_first_not_of("\r\n") != std::string_view::npos)
    WB_TRY(read_attribute(input, attachments));
  std::vector<mime::BodyPart> parts;
  for (const auto& attachment : attachments) {
    auto part = WB_TRY(store_tnef_attachment(attachment, store));
    parts.push_back(std::move(part));
  }
  return parts;
}

}  // namespace waybill::mail
