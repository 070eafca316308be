#include "tests/unit/smime/openssl_partner.hpp"

#include <openssl/pem.h>
// Must be included after pem.h.
#include <openssl/cms.h>
#include <openssl/rsa.h>

#include <stdexcept>

#include "protocols/cms/openssl.hpp"

namespace waybill::packaging {
namespace {

using Bio = cms::OpensslPtr<BIO>;
using ContentInfo = std::unique_ptr<CMS_ContentInfo, decltype(&CMS_ContentInfo_free)>;

void check_openssl(bool succeeded) {
  if (!succeeded)
    throw std::runtime_error(cms::make_openssl_error(Code::internal, "OpenSSL").error().message);
}

Bio make_input_bio(const std::string& bytes) {
  return Bio(BIO_new_mem_buf(bytes.data(), cms::get_int_size(bytes)));
}

// Returns the bytes that `write` writes to a memory BIO, or nullopt if it fails.
template <typename Write>
std::optional<std::string> capture_bio_output(Write write) {
  const Bio out(BIO_new(BIO_s_mem()));
  if (write(out.get()) != 1) {
    ERR_clear_error();
    return std::nullopt;
  }
  char* bytes = nullptr;
  const auto size = BIO_get_mem_data(out.get(), &bytes);
  return std::string(std::string_view(bytes, size));
}

ContentInfo own_content_info(CMS_ContentInfo* info) { return {info, CMS_ContentInfo_free}; }

std::string finalize_cms(CMS_ContentInfo* info, const std::string& content, bool streamed) {
  const auto input = make_input_bio(content);
  if (!streamed) check_openssl(CMS_final(info, input.get(), nullptr, CMS_BINARY) == 1);
  const int flags = CMS_BINARY | (streamed ? CMS_STREAM : 0);
  return capture_bio_output([&](BIO* out) { return i2d_CMS_bio_stream(out, info, input.get(), flags); })
      .value();
}

}  // namespace

cms::Identity make_identity(const std::string& name, long serial, KeyKind kind) {
  const std::shared_ptr<EVP_PKEY> key(kind == KeyKind::rsa ? EVP_RSA_gen(2048) : EVP_EC_gen("P-256"),
                                      EVP_PKEY_free);
  const cms::OpensslPtr<X509> certificate(X509_new());
  auto* x509 = certificate.get();
  X509_set_version(x509, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(x509), serial);
  ASN1_TIME_set_string_X509(X509_getm_notBefore(x509), "20200101000000Z");
  ASN1_TIME_set_string_X509(X509_getm_notAfter(x509), "20391231235959Z");
  X509_NAME_add_entry_by_txt(X509_get_subject_name(x509), "CN", MBSTRING_UTF8, cms::as_bytes(name), -1, -1,
                             0);
  X509_set_issuer_name(x509, X509_get_subject_name(x509));
  X509_set_pubkey(x509, key.get());
  auto* key_id = ASN1_OCTET_STRING_new();
  ASN1_OCTET_STRING_set(key_id, cms::as_bytes(name), cms::get_int_size(name));
  X509_add1_ext_i2d(x509, NID_subject_key_identifier, key_id, 0, 0);
  ASN1_OCTET_STRING_free(key_id);
  check_openssl(X509_sign(x509, key.get(), EVP_sha256()) > 0);
  const auto certificate_pem = capture_bio_output([&](BIO* out) { return PEM_write_bio_X509(out, x509); });
  const auto key_pem = capture_bio_output([&](BIO* out) {
    return PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
  return cms::Identity::from_pem(certificate_pem.value(), key_pem.value()).value();
}

std::string openssl_sign(const cms::Identity& signer, const std::string& content,
                         const OpensslSignOptions& options) {
  const unsigned flags = CMS_BINARY | CMS_PARTIAL | (options.detached ? CMS_DETACHED : 0) |
                         (options.include_attributes ? 0 : CMS_NOATTR) |
                         (options.include_certificate ? 0 : CMS_NOCERTS) |
                         (options.use_key_id ? CMS_USE_KEYID : 0) | (options.use_pss ? CMS_KEY_PARAM : 0);
  const auto info = own_content_info(CMS_sign(nullptr, nullptr, nullptr, nullptr, flags));
  auto* added = CMS_add1_signer(info.get(), signer.certificate.get_native_handle(), signer.key.get(),
                                EVP_get_digestbyname(options.digest), flags);
  check_openssl(added != nullptr);
  if (options.use_pss)
    check_openssl(EVP_PKEY_CTX_set_rsa_padding(CMS_SignerInfo_get0_pkey_ctx(added), RSA_PKCS1_PSS_PADDING) >
                  0);
  return finalize_cms(info.get(), content, !options.detached);
}

bool openssl_verify(const std::string& signature, const std::string& content,
                    const cms::Certificate& signer) {
  const auto info = own_content_info(d2i_CMS_bio(make_input_bio(signature).get(), nullptr));
  auto* signer_stack = sk_X509_new_null();
  sk_X509_push(signer_stack, signer.get_native_handle());
  const auto verified = capture_bio_output([&](BIO* out) {
    return info ? CMS_verify(info.get(), signer_stack, nullptr, make_input_bio(content).get(), out,
                             CMS_BINARY | CMS_NOINTERN | CMS_NO_SIGNER_CERT_VERIFY)
                : 0;
  });
  sk_X509_free(signer_stack);
  return verified.has_value();
}

std::string openssl_encrypt(const std::vector<cms::Certificate>& recipients, const std::string& content,
                            const OpensslEncryptOptions& options) {
  const unsigned flags = CMS_BINARY | CMS_PARTIAL | (options.use_key_id ? CMS_USE_KEYID : 0) |
                         (options.oaep_digest ? CMS_KEY_PARAM : 0);
  const auto info =
      own_content_info(CMS_encrypt(nullptr, nullptr, EVP_get_cipherbyname(options.cipher), flags));
  for (const auto& recipient : recipients) {
    auto* added = CMS_add1_recipient_cert(info.get(), recipient.get_native_handle(), flags);
    check_openssl(added != nullptr);
    if (!options.oaep_digest) continue;
    auto* context = CMS_RecipientInfo_get0_pkey_ctx(added);
    check_openssl(EVP_PKEY_CTX_set_rsa_padding(context, RSA_PKCS1_OAEP_PADDING) > 0);
    check_openssl(EVP_PKEY_CTX_set_rsa_oaep_md(context, EVP_get_digestbyname(options.oaep_digest)) > 0);
  }
  return finalize_cms(info.get(), content, options.streamed);
}

std::optional<std::string> openssl_decrypt(const std::string& envelope, const cms::Identity& recipient) {
  const auto info = own_content_info(d2i_CMS_bio(make_input_bio(envelope).get(), nullptr));
  return capture_bio_output([&](BIO* out) {
    return info ? CMS_decrypt(info.get(), recipient.key.get(), recipient.certificate.get_native_handle(),
                              nullptr, out, CMS_BINARY)
                : 0;
  });
}

std::optional<std::string> openssl_read_signed(const std::string& entity) {
  BIO* part = nullptr;
  const auto info = own_content_info(SMIME_read_CMS(make_input_bio(entity).get(), &part));
  const Bio owner(part);
  return capture_bio_output([&](BIO* out) {
    return info ? CMS_verify(info.get(), nullptr, nullptr, part, out, CMS_BINARY | CMS_NO_SIGNER_CERT_VERIFY)
                : 0;
  });
}

bool has_openssl_errors() { return ERR_peek_error() != 0; }

}  // namespace waybill::packaging
