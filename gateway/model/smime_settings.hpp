#pragma once

#include "gateway/base/enum_names.hpp"

// How a document is signed, encrypted and compressed.
namespace waybill {

enum class Digest { sha1, sha224, sha256, sha384, sha512 };
constexpr auto get_enum_names(Digest) { return std::array{"sha1", "sha224", "sha256", "sha384", "sha512"}; }

enum class Cipher { des3_cbc, aes128_cbc, aes192_cbc, aes256_cbc, aes128_gcm, aes192_gcm, aes256_gcm };
constexpr auto get_enum_names(Cipher) {
  return std::array{"3des",       "aes128-cbc", "aes192-cbc", "aes256-cbc",
                    "aes128-gcm", "aes192-gcm", "aes256-gcm"};
}

// For RSA keys; an elliptic-curve key signs with ECDSA.
enum class SignaturePadding { pkcs1, pss };
constexpr auto get_enum_names(SignaturePadding) { return std::array{"pkcs1", "pss"}; }

enum class KeyTransport { pkcs1, oaep };
constexpr auto get_enum_names(KeyTransport) { return std::array{"pkcs1", "oaep"}; }

enum class Compression { none, before_signing, after_signing };
constexpr auto get_enum_names(Compression) { return std::array{"false", "before-signing", "after-signing"}; }

struct SmimeOptions {
  std::optional<Digest> sign = Digest::sha256;
  SignaturePadding signature_padding = SignaturePadding::pkcs1;
  std::optional<Cipher> encrypt = Cipher::aes256_cbc;
  KeyTransport key_transport = KeyTransport::pkcs1;
  Compression compress = Compression::none;
  // For mail, whose relays rewrite binary content and long lines.
  bool base64 = false;
};

// The protection that an inbound message must have.
struct SecurityRequirements {
  bool signature = true;
  bool encryption = true;
};

}  // namespace waybill
