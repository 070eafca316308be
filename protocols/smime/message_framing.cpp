#include "protocols/smime/message_framing.hpp"

#include <fmt/core.h>

#include "gateway/base/fields.hpp"
#include "gateway/base/limits.hpp"
#include "protocols/mime/base64.hpp"

namespace waybill::smime {
namespace {

constexpr std::string_view frame_version = "waybill-frame 1\n";

std::unexpected<Error> make_corrupt_framing_error() {
  return fail(Code::storage, "the stored message is damaged, or was packed by a newer Waybill");
}

Result<Fields> read_records(std::string_view text) {
  if (!text.starts_with(frame_version)) return make_corrupt_framing_error();
  text.remove_prefix(frame_version.size());
  Fields records;
  while (!text.empty()) {
    const auto line = text.substr(0, text.find('\n'));
    const auto tokens = split(line, ' ');
    const auto size = static_cast<std::size_t>(parse_integer(tokens.back()).value_or(-1));
    if (size > text.size() || line.size() + size + 2 > text.size()) return make_corrupt_framing_error();
    records.add(std::string(tokens.front()), std::string(text.substr(line.size() + 1, size)));
    text.remove_prefix(line.size() + size + 2);
  }
  return records;
}

Result<std::uint64_t> parse_number_record(const Fields& records, std::string_view name) {
  const auto number = parse_integer(records.get(name));
  if (!number || *number < 0) return make_corrupt_framing_error();
  return *number;
}

}  // namespace

Stream MessageFraming::get_plaintext_body(const Blob& content) const {
  auto content_stream = content.to_stream();
  if (base64_prefix)
    content_stream = mime::to_base64_lines(Stream::concatenate({Stream::of(*base64_prefix), content_stream}));
  return Stream::concatenate({Stream::of(prefix), std::move(content_stream), Stream::of(suffix)});
}

std::string MessageFraming::serialize() const {
  std::string text(frame_version);
  const auto append_record = [&](std::string_view name, std::string_view value) {
    text.append(fmt::format("{} {}\n", name, value.size())).append(value).append("\n");
  };
  append_record("before", prefix);
  append_record("after", suffix);
  if (encryption_params) {
    append_record("cipher", to_string(encryption_params->cipher));
    append_record("key", encryption_params->key);
    append_record("iv", encryption_params->iv);
    append_record("envelope", encryption_params->der_prefix);
  }
  if (base64_prefix) append_record("encoded-with", *base64_prefix);
  if (is_envelope_base64) append_record("seal-encoded", "");
  if (is_signed) append_record("signed", "");
  if (is_compressed) append_record("compressed", "");
  if (mic_range.is_decompressed) append_record("mic-expanded", "");
  append_record("mic-offset", std::to_string(mic_range.offset));
  append_record("mic-size", std::to_string(mic_range.size));
  // Last and mandatory, so that truncated framing is always detected.
  append_record("mic-headers", std::to_string(mic_range.header_bytes));
  return text;
}

Result<MessageFraming> MessageFraming::deserialize(const Blob& stored) {
  const auto text = WB_TRY(stored.read(limits::mib));
  const auto records = WB_TRY(read_records(text));
  MessageFraming framing{records.get("before"), records.get("after")};
  if (const auto name = records.find("cipher")) {
    const auto cipher = parse_enum<Cipher>(*name);
    if (!cipher) return make_corrupt_framing_error();
    framing.encryption_params =
        cms::ContentEncryptionParams{*cipher, records.get("key"), records.get("iv"), records.get("envelope")};
  }
  if (const auto bytes = records.find("encoded-with")) framing.base64_prefix = *bytes;
  framing.is_envelope_base64 = records.find("seal-encoded").has_value();
  framing.is_signed = records.find("signed").has_value();
  framing.is_compressed = records.find("compressed").has_value();
  framing.mic_range.is_decompressed = records.find("mic-expanded").has_value();
  framing.mic_range.offset = WB_TRY(parse_number_record(records, "mic-offset"));
  framing.mic_range.size = WB_TRY(parse_number_record(records, "mic-size"));
  framing.mic_range.header_bytes = WB_TRY(parse_number_record(records, "mic-headers"));
  return framing;
}

}  // namespace waybill::smime
