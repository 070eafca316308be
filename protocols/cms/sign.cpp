#include <openssl/rsa.h>

#include "protocols/cms/algorithms.hpp"
#include "protocols/cms/digest.hpp"
#include "protocols/cms/signature.hpp"

namespace waybill::cms {
namespace {

std::string encode_attribute(int nid, std::string_view value) {
  return encode_der(tag::sequence, encode_oid(nid) + encode_der(tag::set, value));
}

std::string encode_time(Time time) {
  auto digits = format_time(time).substr(0, std::string_view("2027-06-01T12:00:00").size());
  std::erase_if(digits, [](char c) { return c < '0' || c > '9'; });
  return digits < "2050" ? encode_der(tag::utc_time, digits.substr(2) + 'Z')
                         : encode_der(tag::generalized_time, digits + 'Z');
}

// Selects the scheme on a context that is initialized for signing, and returns its AlgorithmIdentifier.
Result<std::string> configure_signature_scheme(EVP_PKEY_CTX* context, int key_type, Digest digest,
                                               SignaturePadding padding) {
  if (key_type == EVP_PKEY_RSA && padding == SignaturePadding::pkcs1) {
    return encode_algorithm(NID_rsaEncryption, encode_der(tag::null, ""));
  }
  if (int nid = NID_undef;
      key_type == EVP_PKEY_EC && OBJ_find_sigid_by_algs(&nid, get_nid(digest), key_type)) {
    return encode_algorithm(nid);
  }
  const int salt_bytes = EVP_MD_get_size(get_evp_algorithm(digest));
  if (EVP_PKEY_CTX_set_rsa_padding(context, RSA_PKCS1_PSS_PADDING) <= 0 ||
      EVP_PKEY_CTX_set_rsa_pss_saltlen(context, salt_bytes) <= 0) {
    return make_openssl_error(Code::sign, "our key can sign with neither RSA nor ECDSA");
  }
  const auto salt =
      digest == Digest::sha1 ? "" : encode_der(tag::make_context_tag(2), encode_small_integer(salt_bytes));
  return encode_algorithm(
      NID_rsassaPss, encode_der(tag::sequence, PaddingDigests{digest, digest}.encode_der_fields() + salt));
}

// Returns the last two fields of a SignerInfo.
Result<std::string> sign_hash(const Identity& signer, Digest digest, SignaturePadding padding,
                              std::string_view hash_value) {
  const auto make_error = [&] {
    return make_openssl_error(Code::sign,
                              "cannot sign with the key of " + signer.certificate.get_description());
  };
  auto* key = signer.key.get();
  const OpensslPtr<EVP_PKEY_CTX> context(EVP_PKEY_CTX_new_from_pkey(nullptr, key, nullptr));
  if (!context || EVP_PKEY_sign_init(context.get()) != 1 ||
      EVP_PKEY_CTX_set_signature_md(context.get(), get_evp_algorithm(digest)) <= 0) {
    return make_error();
  }
  const auto scheme =
      WB_TRY(configure_signature_scheme(context.get(), EVP_PKEY_get_base_id(key), digest, padding));
  std::string value(EVP_PKEY_get_size(key), '\0');
  auto size = value.size();
  if (EVP_PKEY_sign(context.get(), as_writable_bytes(value), &size, as_bytes(hash_value),
                    hash_value.size()) != 1)
    return make_error();
  value.resize(size);
  return scheme + encode_der(tag::octets, value);
}

}  // namespace

Result<std::string> create_signature(const Identity& signer, Digest digest, SignaturePadding padding,
                                     std::string_view content_hash, Time now) {
  // From the shortest to the longest, which is DER's order.
  const auto attributes = encode_attribute(NID_pkcs9_contentType, encode_oid(NID_pkcs7_data)) +
                          encode_attribute(NID_pkcs9_signingTime, encode_time(now)) +
                          encode_attribute(NID_pkcs9_messageDigest, encode_der(tag::octets, content_hash));
  const auto value =
      WB_TRY(sign_hash(signer, digest, padding, compute_digest(digest, encode_der(tag::set, attributes))));
  const auto version = encode_small_integer(1);
  const auto algorithm = encode_algorithm(get_nid(digest));
  const auto signer_info =
      encode_der(tag::sequence, version + signer.certificate.get_identifier() + algorithm +
                                    encode_der(tag::make_context_tag(0), attributes) + value);
  return encode_content_info(NID_pkcs7_signed,
                             version + encode_der(tag::set, algorithm) +
                                 encode_der(tag::sequence, encode_oid(NID_pkcs7_data)) +
                                 encode_der(tag::make_context_tag(0), signer.certificate.get_der()) +
                                 encode_der(tag::set, signer_info));
}

}  // namespace waybill::cms
