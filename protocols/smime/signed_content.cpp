#include "protocols/smime/signed_content.hpp"

#include "protocols/cms/compression.hpp"
#include "protocols/cms/limits.hpp"
#include "protocols/mime/headers.hpp"
#include "protocols/mime/transfer_encoding.hpp"
#include "protocols/smime/message_framing.hpp"

namespace waybill::smime {
namespace {

class RangeSource final : public Source {
 public:
  RangeSource(std::unique_ptr<Source> inner, std::uint64_t offset, std::uint64_t size)
      : inner_(std::move(inner)), bytes_to_skip_(offset), remaining_bytes_(size) {}

  Result<std::string_view> next() override {
    while (remaining_bytes_ > 0) {
      auto chunk = WB_TRY(inner_->next());
      if (chunk.empty()) break;
      const auto skipped_bytes = std::min<std::uint64_t>(bytes_to_skip_, chunk.size());
      bytes_to_skip_ -= skipped_bytes;
      chunk = chunk.substr(skipped_bytes, remaining_bytes_);
      remaining_bytes_ -= chunk.size();
      if (!chunk.empty()) return chunk;
    }
    return std::string_view();
  }

 private:
  std::unique_ptr<Source> inner_;
  std::uint64_t bytes_to_skip_;
  std::uint64_t remaining_bytes_;
};

// `tail` follows the signed part: a boundary, the signature's entity, and the last boundary.
Result<std::string> extract_signature(std::string_view tail) {
  tail.remove_prefix(tail.find('\n', tail.find("--")) + 1);
  const auto header_block = mime::parse_header_block(tail);
  ViewSource encoded(tail.substr(header_block.size, tail.rfind("\n--") - header_block.size));
  mime::Reader body(encoded);
  return mime::read_body(header_block.fields, body, limits::max_cms_structure_bytes);
}

}  // namespace

Result<SignedContent> extract_signed_content(const StoredMessage& stored_message) {
  const auto framing = WB_TRY(MessageFraming::deserialize(stored_message.framing));
  const auto mic_range = framing.mic_range;
  const auto open_range = [mic_range, content = stored_message.content,
                           body = framing.get_plaintext_body(stored_message.content)](std::uint64_t offset,
                                                                                      std::uint64_t size) {
    return std::make_unique<RangeSource>(
        mic_range.is_decompressed ? cms::inflate_stored(content.open()) : body.open(), offset, size);
  };
  SignedContent signed_content{{mic_range.size, [=] { return open_range(mic_range.offset, mic_range.size); }},
                               mic_range.header_bytes > 0};
  if (!framing.is_signed) return signed_content;
  auto tail = framing.suffix;
  if (mic_range.is_decompressed)
    tail = WB_TRY(read_all(*open_range(mic_range.offset + mic_range.size, UINT64_MAX),
                           limits::max_cms_structure_bytes));
  signed_content.signature = WB_TRY(extract_signature(tail));
  return signed_content;
}

}  // namespace waybill::smime
