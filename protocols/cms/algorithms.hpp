#pragma once

#include "gateway/model/smime_settings.hpp"
#include "protocols/cms/ber.hpp"
#include "protocols/cms/envelope.hpp"
#include "protocols/cms/openssl.hpp"

// Internal to this module: maps Digest and Cipher to ASN.1 identifiers and OpenSSL algorithms.
namespace waybill::cms {

// Each is fetched once, because a fetch costs more than hashing a small message.
const EVP_MD* get_evp_algorithm(Digest digest);
const EVP_CIPHER* get_evp_algorithm(Cipher cipher);

int get_nid(Digest digest);
int get_nid(Cipher cipher);

// Also accepts the OID of a signature algorithm with that digest. Fails with `code`, naming the algorithm.
Result<Digest> parse_digest_oid(const Element& oid, Code code);
Result<Cipher> parse_cipher_oid(const Element& oid);

// The first two fields of the parameters of both RSASSA-PSS and RSAES-OAEP.
struct PaddingDigests {
  Digest hash = Digest::sha1;
  Digest mask = Digest::sha1;

  static Result<PaddingDigests> parse(Element& parameters, Code code);
  std::string encode_der_fields() const;
};

Result<std::string> generate_random_bytes(std::size_t count);
// create_cipher_context() sets the key and IV, and disables padding.
enum class Direction { decrypt = 0, encrypt = 1 };
Result<OpensslPtr<EVP_CIPHER_CTX>> create_cipher_context(Cipher cipher, std::string_view key,
                                                         std::string_view iv, Direction direction);
// Appends the output after the first `used_bytes` of `out`, which grows as needed. Returns the new count.
std::size_t update_cipher(EVP_CIPHER_CTX& context, std::string_view input, std::string& out,
                          std::size_t used_bytes);

inline constexpr int gcm_nonce_bytes = 12;
inline constexpr int gcm_tag_bytes = 16;
// These finalize AES-GCM encryption and decryption respectively.
Result<std::string> finish_gcm(EVP_CIPHER_CTX& context);
bool verify_gcm_tag(EVP_CIPHER_CTX& context, std::string tag);

}  // namespace waybill::cms
