#pragma once

#include <vector>

#include "gateway/model/smime_settings.hpp"
#include "protocols/cms/keys.hpp"
#include "protocols/mime/reader.hpp"

// EnvelopedData (RFC 5652), and AuthEnvelopedData (RFC 5083) for AES-GCM.
namespace waybill::cms {

bool is_gcm(Cipher cipher);

// All random values of an envelope, so that the same content always encrypts to the same bytes. Must never be
// reused for different content.
struct ContentEncryptionParams {
  Cipher cipher = Cipher::aes256_cbc;
  std::string key;
  std::string iv;
  // The DER up to the ciphertext.
  std::string der_prefix;
};

Result<ContentEncryptionParams> generate_encryption_params(const Certificate& recipient, Cipher cipher,
                                                           KeyTransport transport,
                                                           std::uint64_t content_bytes);
// Streams the complete envelope, encrypting `content` as it is read.
Stream encrypt_envelope(const ContentEncryptionParams& params, const Stream& content);

// Streams the decrypted content of an envelope. The output is untrusted until the end of the stream: only
// there does it fail for an invalid encrypted key or tag, with the same error for both.
class PlaintextSource : public Source {
 public:
  // Valid at the end of the stream. Invalid CBC padding does not fail the source, so that the caller can
  // avoid a padding oracle.
  virtual bool has_valid_padding() const = 0;
  virtual std::string get_key_digest() const = 0;
  virtual const std::string& get_iv() const = 0;
};

struct DecryptedEnvelope {
  std::unique_ptr<PlaintextSource> content;
  Certificate recipient;
  Cipher cipher;
};

// Decrypts the key of one recipient only, however many there are. Fails with Code::decrypt.
Result<DecryptedEnvelope> decrypt_envelope(mime::Reader& envelope, const std::vector<Identity>& identities);

// The single error for every failure that depends on secret data.
std::unexpected<Error> make_decryption_error();

}  // namespace waybill::cms
