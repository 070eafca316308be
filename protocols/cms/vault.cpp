#include "protocols/cms/vault.hpp"

#include <openssl/hmac.h>

#include "gateway/base/byte_order_mark.hpp"
#include "protocols/cms/algorithms.hpp"
#include "protocols/mime/base64.hpp"

namespace waybill::cms {
namespace {

constexpr std::size_t master_key_bytes = 32;
// An encrypted secret is this prefix followed by the base64 of the nonce, the ciphertext and the tag.
constexpr std::string_view ciphertext_prefix = "v1:";

std::string compute_hmac_sha256(std::string_view key, std::string_view text) {
  std::string mac(master_key_bytes, '\0');
  if (!HMAC(get_evp_algorithm(Digest::sha256), key.data(), get_int_size(key), as_bytes(text), text.size(),
            as_writable_bytes(mac), nullptr)) {
    throw std::bad_alloc();
  }
  return mac;
}

class GcmVault final : public Vault {
 public:
  explicit GcmVault(std::string_view master_key)
      : encryption_key_(compute_hmac_sha256(master_key, "waybill seal 1")),
        fingerprint_key_(compute_hmac_sha256(master_key, "waybill fingerprint 1")),
        derivation_key_(compute_hmac_sha256(master_key, "waybill derive 1")) {}

  Result<std::string> encrypt(std::string_view secret) const override {
    auto ciphertext = WB_TRY(generate_random_bytes(gcm_nonce_bytes));
    const auto cipher =
        WB_TRY(create_cipher_context(Cipher::aes256_gcm, encryption_key_, ciphertext, Direction::encrypt));
    ciphertext.resize(update_cipher(*cipher, secret, ciphertext, ciphertext.size()));
    ciphertext += WB_TRY(finish_gcm(*cipher));
    return std::string(ciphertext_prefix) + mime::to_base64(ciphertext);
  }

  Result<std::string> decrypt(std::string_view ciphertext) const override {
    if (!ciphertext.starts_with(ciphertext_prefix)) return make_undecryptable_error();
    const auto decoded = mime::from_base64(ciphertext.substr(ciphertext_prefix.size()));
    if (!decoded || decoded->size() < gcm_nonce_bytes + gcm_tag_bytes) return make_undecryptable_error();
    const std::string_view bytes = *decoded;
    const auto tag_offset = bytes.size() - gcm_tag_bytes;
    const auto cipher = WB_TRY(create_cipher_context(Cipher::aes256_gcm, encryption_key_,
                                                     bytes.substr(0, gcm_nonce_bytes), Direction::decrypt));
    std::string secret;
    secret.resize(
        update_cipher(*cipher, bytes.substr(gcm_nonce_bytes, tag_offset - gcm_nonce_bytes), secret, 0));
    if (!verify_gcm_tag(*cipher, decoded->substr(tag_offset))) return make_undecryptable_error();
    return secret;
  }

  std::string compute_fingerprint(std::string_view secret) const override {
    return to_hex(compute_hmac_sha256(fingerprint_key_, secret));
  }

  std::string derive_key(std::string_view purpose) const override {
    return compute_hmac_sha256(derivation_key_, purpose);
  }

 private:
  static std::unexpected<Error> make_undecryptable_error() {
    return fail(Code::configuration,
                "a stored secret was sealed under another master key, or was changed; every node needs the "
                "key_file with which the database was set up");
  }

  std::string encryption_key_;
  std::string fingerprint_key_;
  std::string derivation_key_;
};

}  // namespace

Result<std::string> generate_master_key() {
  const auto key = WB_TRY(generate_random_bytes(master_key_bytes));
  return mime::to_base64(key);
}

Result<std::unique_ptr<Vault>> open_vault(std::string_view master_key) {
  const auto key = mime::from_base64(strip_utf8_bom(master_key));
  if (!key || key->size() != master_key_bytes) {
    return fail(Code::configuration,
                "the master key is not 32 bytes in base64, as `openssl rand -base64 32` writes them");
  }
  return std::make_unique<GcmVault>(*key);
}

}  // namespace waybill::cms
