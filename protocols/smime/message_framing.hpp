#pragma once

#include "gateway/model/blob.hpp"
#include "protocols/cms/envelope.hpp"

namespace waybill::smime {

// Everything in a StoredMessage except its content. It is persisted indefinitely, as the line "waybill-frame
// 1" followed by records: a line with a name and a byte count, that many bytes, and a line feed. A change
// that an older reader must not ignore requires a new version.
struct MessageFraming {
  // The bytes that the MIC covers: a range of the plaintext body, or of the decompressed content.
  struct MicRange {
    bool is_decompressed = false;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    // How many of those bytes are headers.
    std::uint64_t header_bytes = 0;
  };

  // The plaintext body is `prefix`, the content and `suffix`.
  std::string prefix;
  std::string suffix;
  // If set, these bytes and the content after them are base64-encoded together.
  std::optional<std::string> base64_prefix;
  std::optional<cms::ContentEncryptionParams> encryption_params;
  // Whether the CMS envelope is sent in base64.
  bool is_envelope_base64 = false;
  bool is_signed = false;
  // Whether the content is a zlib stream.
  bool is_compressed = false;
  MicRange mic_range;

  Stream get_plaintext_body(const Blob& content) const;
  std::string serialize() const;
  // Fails with Code::storage.
  static Result<MessageFraming> deserialize(const Blob& stored);
};

}  // namespace waybill::smime
