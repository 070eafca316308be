#pragma once

#include <functional>
#include <vector>

#include "gateway/model/smime_settings.hpp"
#include "protocols/cms/keys.hpp"
#include "protocols/mime/reader.hpp"

// SignedData (RFC 5652).
namespace waybill::cms {

// Returns a detached DER signature over `content_hash`, including the signer's certificate.
Result<std::string> create_signature(const Identity& signer, Digest digest, SignaturePadding padding,
                                     std::string_view content_hash, Time now);

struct VerificationResult {
  // The index of the first of `certificates` that verifies.
  std::size_t signer_index = 0;
  Digest digest = Digest::sha256;
  std::string content_hash;
  bool has_attributes = false;
  // The digest that the key signed: that of the signed attributes, or else `content_hash`.
  std::string signed_digest;
};

using ContentHashFunction = std::function<Result<std::string>(Digest)>;

// Ignores certificates embedded in `signature`. `owner_name` names the owner of `certificates` in errors.
// Fails with Code::integrity if the signer signed different content, and otherwise with Code::signature.
Result<VerificationResult> verify_signature(std::string_view signature,
                                            const std::vector<Certificate>& certificates,
                                            std::string_view owner_name,
                                            const ContentHashFunction& hash_content);

// Writes the encapsulated content of a SignedData to `content`, and returns the signature in detached form.
Result<std::string> detach_signature(mime::Reader& signed_data, Sink& content);

}  // namespace waybill::cms
