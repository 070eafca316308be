#pragma once

#include "protocols/cms/digest.hpp"
#include "protocols/mime/headers.hpp"
#include "protocols/smime/unpack.hpp"

// Internal to this module: stores signed content and verifies its signature.
namespace waybill::smime {

struct HashedBlob {
  Blob blob;
  Mic mic;
};

// Stores bytes, and hashes them as they are written.
class HashingWriter final : public Sink {
 public:
  HashingWriter(BlobStore& store, Digest digest)
      : writer_(store.create()), hasher_(digest), digest_(digest) {}
  Status write(std::string_view bytes) override;
  Result<HashedBlob> finish();

 private:
  std::unique_ptr<BlobWriter> writer_;
  cms::Hasher hasher_;
  Digest digest_;
};

// Not yet verified.
struct SignedPart {
  HashedBlob content;
  std::string signature;
};

Result<SignedPart> read_multipart_signed(mime::Reader& body, const mime::ParameterizedValue& type,
                                         BlobStore& store);
Result<SignedPart> read_signed_data(mime::Reader& body, BlobStore& store);

struct VerifiedPart {
  VerifiedSignature signature;
  Mic mic;
  bool has_attributes = false;
};

Result<VerifiedPart> verify_part(SignedPart part, const UnpackingKeys& keys, Time now);

// Whether the headers are complete and printable, which a tampered CBC block never is. Headers outside a
// signature must pass this check; otherwise their acceptance would be a decryption oracle.
bool is_well_formed(const mime::HeaderBlock& header_block);

}  // namespace waybill::smime
