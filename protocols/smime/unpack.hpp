#pragma once

#include <optional>
#include <vector>

#include "protocols/cms/keys.hpp"
#include "protocols/mime/document.hpp"
#include "protocols/smime/mic.hpp"

namespace waybill::cms {
class CekReplayGuard;
}

// Decrypts, verifies and decompresses a message according to the layers that it actually has.
namespace waybill::smime {

struct TrustedCertificate {
  cms::Certificate certificate;
  // A signature that is received after this time is rejected, with an error that states the reason.
  Time until;
};

struct UnpackingKeys {
  std::vector<cms::Identity> identities;
  std::vector<TrustedCertificate> trusted_certificates;
  // For error messages.
  std::string partner_name;
  // Applied to envelopes when no signature is required. Not owned; may be null.
  cms::CekReplayGuard* replay_guard = nullptr;
};

// A verified signature, with what is needed to verify it again.
struct VerifiedSignature {
  // The first part of multipart/signed, exactly as received.
  Blob signed_part;
  // The detached CMS signature.
  Blob signature;
  cms::Certificate signer;
  Digest digest;
  // As in cms::VerificationResult. Unlike the bytes of `signature`, a third party cannot vary it.
  std::string signed_digest;
};

struct DecryptionInfo {
  cms::Certificate recipient;
  Cipher cipher;
  // SHA-256 of the content-encryption key.
  std::string key_digest;
};

struct UnpackedMessage {
  // A range of the signed part where it needs no decoding. Several attachments are still one document.
  mime::Document document;
  // The innermost entity's headers, decoded. For a plain message they are the transport's.
  Fields headers;
  Mic mic;
  std::optional<VerifiedSignature> verified_signature;
  std::optional<DecryptionInfo> decryption;
  bool is_compressed = false;
};

// A hexadecimal digest that is equal for two copies of one envelope, whatever their transport headers. It
// differs for a second message with the same content, which has a new content-encryption key. Empty if
// `message` was not encrypted.
std::string compute_replay_key(const UnpackedMessage& message);

// Reads `body` once, in bounded memory. `mic_digest` applies to an unsigned message. Errors are for the
// administrator, not for the sender: Code::decrypt, signature (not the partner's), integrity (content
// changed), decompress, insufficient_security, mime, too_large, or any error of `body` and `store`.
Result<UnpackedMessage> unpack_message(const Fields& headers, Source& body, const UnpackingKeys& keys,
                                       SecurityRequirements requirements, Digest mic_digest, Time now,
                                       BlobStore& store);

}  // namespace waybill::smime
