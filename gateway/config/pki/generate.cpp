#include <openssl/ec.h>
#include <openssl/rand.h>

#include "gateway/config/limits.hpp"
#include "gateway/config/pki/certificates.hpp"
#include "gateway/config/pki/openssl.hpp"

namespace waybill::config {
namespace {

// A partner whose clock is behind must not find the certificate invalid.
constexpr int backdated_days = 1;
// Apple's systems reject TLS certificates that are valid for more than 825 days.
constexpr int server_validity_days = 820;
constexpr int signer_validity_days = 5 * 365;

bool add_extension(X509* certificate, int nid, const std::string& value) {
  X509V3_CTX context;
  X509V3_set_ctx(&context, certificate, certificate, nullptr, nullptr, 0);
  const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
      X509V3_EXT_conf_nid(nullptr, &context, nid, value.c_str()));
  return extension && X509_add_ext(certificate, extension.get(), -1) == 1;
}

bool set_identity(X509* certificate, std::string_view common_name) {
  constexpr int serial_bits = 127;
  const auto truncated_name = common_name.substr(0, ub_common_name);
  auto* name = X509_get_subject_name(certificate);
  const Owned<BIGNUM, BN_free> serial(BN_new());
  return BN_rand(serial.get(), serial_bits, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
         BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate)) != nullptr &&
         X509_NAME_add_entry_by_NID(name, NID_commonName, MBSTRING_UTF8, as_bytes(truncated_name),
                                    static_cast<int>(truncated_name.size()), -1, 0) == 1 &&
         X509_set_issuer_name(certificate, name) == 1;
}

}  // namespace

Result<KeyPair> generate_self_signed(const std::string& common_name, const std::string& alternative_names) {
  const ErrorQueueCleaner cleaner;
  const bool is_server = !alternative_names.empty();
  // A server signs each handshake, which P-256 does in a tenth of the time. Partners encrypt only to RSA.
  const OwnedKey key(is_server ? EVP_EC_gen("P-256") : EVP_RSA_gen(limits::min_rsa_bits));
  const OwnedCertificate owned_certificate(X509_new());
  auto* certificate = owned_certificate.get();
  const bool succeeded =
      key && X509_set_version(certificate, X509_VERSION_3) == 1 && set_identity(certificate, common_name) &&
      X509_time_adj_ex(X509_getm_notBefore(certificate), -backdated_days, 0, nullptr) != nullptr &&
      X509_time_adj_ex(X509_getm_notAfter(certificate),
                       is_server ? server_validity_days : signer_validity_days, 0, nullptr) != nullptr &&
      X509_set_pubkey(certificate, key.get()) == 1 &&
      add_extension(certificate, NID_basic_constraints, "critical,CA:FALSE") &&
      add_extension(certificate, NID_subject_key_identifier, "hash") &&
      (is_server
           ? add_extension(certificate, NID_subject_alt_name, alternative_names) &&
                 add_extension(certificate, NID_ext_key_usage, "serverAuth")
           : add_extension(certificate, NID_key_usage, "digitalSignature,nonRepudiation,keyEncipherment")) &&
      X509_sign(certificate, key.get(), EVP_sha256()) > 0;
  if (!succeeded)
    return fail(Code::internal, "OpenSSL could not make a certificate for " + quote(common_name));
  return KeyPair{to_pem(certificate), to_pem(key.get())};
}

Result<std::string> generate_token() {
  std::string bytes(32, '\0');
  if (RAND_priv_bytes(as_bytes(bytes), static_cast<int>(bytes.size())) != 1) {
    return fail(Code::internal, "the system gave no random numbers");
  }
  return to_hex(bytes);
}

}  // namespace waybill::config
