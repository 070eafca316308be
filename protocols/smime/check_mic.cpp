#include <fmt/core.h>

#include <algorithm>

#include "protocols/cms/compression.hpp"
#include "protocols/cms/digest.hpp"
#include "protocols/smime/line_ending_converter.hpp"
#include "protocols/smime/message_framing.hpp"
#include "protocols/smime/pack.hpp"

namespace waybill::smime {
namespace {

// One way in which a partner may have computed the MIC of the sent message.
struct MicVariant {
  MessageFraming::MicRange mic_range;
  bool includes_headers = true;
  // The line ending to which the body, and optionally the headers, were converted; empty for no conversion.
  std::string_view line_ending;
  bool converts_headers = false;
  // Completes "the MIC would match if".
  std::string_view condition;
};

// Consumes up to `byte_count` bytes, and writes them to `out` unless it is null.
Status forward_bytes(mime::Reader& reader, std::uint64_t byte_count, Sink* out) {
  while (byte_count > 0) {
    const auto bytes = WB_TRY(reader.peek(1)).substr(0, byte_count);
    if (bytes.empty()) break;
    if (out) WB_TRY(out->write(bytes));
    reader.skip(bytes.size());
    byte_count -= bytes.size();
  }
  return {};
}

Result<bool> matches_mic(const StoredMessage& stored_message, const MessageFraming& framing,
                         const MicVariant& variant, const Mic& received_mic) {
  const auto& mic_range = variant.mic_range;
  mime::Reader reader(mic_range.is_decompressed ? cms::inflate_stored(stored_message.content.open())
                                                : framing.get_plaintext_body(stored_message.content).open());
  cms::Hasher hasher(received_mic.digest);
  LineEndingConverter converter(hasher, variant.line_ending);
  Sink* header_sink = variant.converts_headers ? static_cast<Sink*>(&converter) : &hasher;
  WB_TRY(forward_bytes(reader, mic_range.offset, nullptr));
  WB_TRY(forward_bytes(reader, mic_range.header_bytes, variant.includes_headers ? header_sink : nullptr));
  WB_TRY(forward_bytes(reader, mic_range.size - mic_range.header_bytes, &converter));
  WB_TRY(converter.finish());
  return hasher.finish() == received_mic.bytes;
}

std::vector<MicVariant> list_incorrect_variants(const MessageFraming& framing) {
  const auto& mic_range = framing.mic_range;
  std::vector<MicVariant> variants{
      {mic_range, true, "\r\n", false, "line ends were CRLF: the partner treats the document as text"},
      {mic_range, true, "\n", false, "line ends were LF: the partner treats the document as text"}};
  if (mic_range.header_bytes > 0) {
    variants.push_back({mic_range, true, "\n", true, "line ends were LF, in the MIME headers too"});
    variants.push_back({mic_range, false, "", false, "it were taken without the MIME headers"});
  }
  if (framing.is_compressed && !mic_range.is_decompressed) {
    variants.push_back({{.is_decompressed = true, .size = UINT64_MAX},
                        true,
                        "",
                        false,
                        "it were taken after decompressing, and not over what was signed"});
  }
  return variants;
}

}  // namespace

Status check_mic(const StoredMessage& stored_message, const Mic& expected_mic, const Mic& received_mic) {
  if (expected_mic == received_mic) return {};
  const auto framing = WB_TRY(MessageFraming::deserialize(stored_message.framing));
  std::vector<MicVariant> valid_variants;
  if (received_mic.digest != expected_mic.digest) valid_variants.push_back({framing.mic_range});
  // Products disagree on the headers of a message that is only compressed.
  if (framing.is_compressed && !framing.is_signed && !framing.encryption_params)
    valid_variants.push_back({framing.mic_range, false});
  for (const auto& variant : valid_variants) {
    const bool is_match = WB_TRY(matches_mic(stored_message, framing, variant, received_mic));
    if (is_match) return {};
  }
  const auto mismatch_text =
      fmt::format("the receipt has the MIC {}, and ours is {}", quote(received_mic.to_header_value()),
                  quote(expected_mic.to_header_value()));
  for (const auto& variant : list_incorrect_variants(framing)) {
    const bool is_match = WB_TRY(matches_mic(stored_message, framing, variant, received_mic));
    if (is_match) {
      return fail(Code::receipt_mismatch,
                  fmt::format("{}; the MIC would match if {}", mismatch_text, variant.condition));
    }
  }
  return fail(Code::receipt_mismatch, mismatch_text + "; the partner hashed other content than we sent");
}

}  // namespace waybill::smime
