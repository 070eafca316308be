#include "gateway/config/pki/container.hpp"

#include <openssl/pkcs12.h>

#include <algorithm>

#include "gateway/base/byte_order_mark.hpp"
#include "gateway/config/limits.hpp"
#include "gateway/config/pki/encoding.hpp"
#include "gateway/config/pki/legacy.hpp"
#include "gateway/config/validators.hpp"

namespace waybill::config {
namespace {

std::unexpected<Error> make_password_error(const std::string& object_name, const std::string& password) {
  if (password.empty())
    return make_config_error("this " + object_name + " is protected by a password", "give it as `password`");
  return make_config_error("the password does not open this " + object_name, "check `password`");
}

// Both functions return PEM, so that no object of the legacy library context escapes.
Result<std::string> decrypt_pkcs12(std::string_view der, const std::string& password) {
  const LegacyAlgorithms legacy;
  const auto file = decode_der<PKCS12, PKCS12_free, d2i_PKCS12>(der);
  EVP_PKEY* key = nullptr;
  X509* leaf_certificate = nullptr;
  STACK_OF(X509)* ca_certificates = nullptr;
  if (PKCS12_parse(file.get(), password.c_str(), &key, &leaf_certificate, &ca_certificates) != 1)
    return make_password_error("PKCS#12 file", password);
  std::string pem;
  if (key != nullptr) pem += to_pem(OwnedKey(key).get());
  if (leaf_certificate != nullptr) pem += to_pem(OwnedCertificate(leaf_certificate).get());
  while (const OwnedCertificate other{sk_X509_shift(ca_certificates)}) pem += to_pem(other.get());
  sk_X509_free(ca_certificates);
  return pem;
}

Result<std::string> decrypt_private_key(std::string_view pem, std::string password) {
  const LegacyAlgorithms legacy;
  const OwnedBio input(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  // Passing a password, even an empty one, prevents OpenSSL from prompting at the terminal.
  const OwnedKey key(PEM_read_bio_PrivateKey(input.get(), nullptr, nullptr, password.data()));
  if (!key) return make_password_error("private key", password);
  return to_pem(key.get());
}

class ContainerParser {
 public:
  ContainerParser(const std::string& password, ContentKind required_content)
      : password_(password), required_content_(required_content) {}

  Status add_any_format(std::string_view bytes) {
    if (WB_TRY(add_der(bytes))) return {};
    if (bytes.contains(pem_begin_prefix)) return add_pem(bytes);
    if (const auto der = from_base64(bytes); der && WB_TRY(add_der(*der))) return {};
    if (has_utf16_bom(bytes)) {
      return make_config_error("the file is UTF-16 text", "save it as UTF-8");
    }
    return make_config_error(
        bytes.empty() ? "the file is empty" : "this is not a certificate or key in a known form",
        "use PEM, DER, PKCS#7 (.p7b) or PKCS#12 (.p12, .pfx)");
  }

  Container container;
  // The label of the first PEM block that was skipped.
  StringList skipped_labels;

 private:
  static constexpr std::string_view pem_begin_prefix = "-----BEGIN ";
  static constexpr std::string_view dashes = "-----";

  // Finds blocks wherever they start, so that indented and one-line PEM loads too.
  Status add_pem(std::string_view text) {
    for (auto begin = text.find(pem_begin_prefix); begin != std::string_view::npos;
         begin = text.find(pem_begin_prefix)) {
      text.remove_prefix(begin + pem_begin_prefix.size());
      const auto label = text.substr(0, text.find(dashes));
      const auto start = label.size() + dashes.size();
      const auto end = text.find("-----END ", start);
      if (end == std::string_view::npos)
        return make_config_error("a PEM block has no END line", "copy the whole file again");
      WB_TRY(add_block(std::string(label), text.substr(start, end - start)));
      text.remove_prefix(end);
    }
    return {};
  }

  Status add_block(const std::string& label, std::string_view body) {
    const bool is_key = label.ends_with("PRIVATE KEY") && !label.starts_with("OPENSSH");
    const bool has_certificates =
        label.ends_with("CERTIFICATE") || label.starts_with("PKCS") || label == "CMS";
    if (is_key ? required_content_ != ContentKind::key : !has_certificates) {
      if (skipped_labels.empty()) skipped_labels.push_back(quote(label.substr(0, label.find('\n'))));
      return {};
    }
    if (is_key && body.contains("Proc-Type:")) return add_encrypted_key(label, body);
    if (const auto der = from_base64(body); der && WB_TRY(add_der(*der))) return {};
    return make_config_error(is_key ? "the private key is damaged" : "a certificate is damaged",
                             "copy the whole file again");
  }

  Status add_encrypted_key(const std::string& label, std::string_view body) {
    const auto block =
        std::string(pem_begin_prefix) + label + "-----" + std::string(body) + "-----END " + label + "-----\n";
    const auto pem = WB_TRY(decrypt_private_key(block, password_));
    return add_pem(pem);
  }

  // Returns false if `der` is none of the supported structures.
  Result<bool> add_der(std::string_view der) {
    if (auto certificate = decode_der<X509, X509_free, d2i_X509>(der)) {
      WB_TRY(add_certificate(std::move(certificate)));
    } else if (const auto bundle = decode_der<PKCS7, PKCS7_free, d2i_PKCS7>(der)) {
      if (!PKCS7_type_is_signed(bundle.get()) || bundle->d.sign == nullptr) return false;
      while (OwnedCertificate next{sk_X509_shift(bundle->d.sign->cert)})
        WB_TRY(add_certificate(std::move(next)));
    } else if (decode_der<PKCS12, PKCS12_free, d2i_PKCS12>(der)) {
      const auto pem = WB_TRY(decrypt_pkcs12(der, password_));
      WB_TRY(add_pem(pem));
    } else if (decode_der<X509_SIG, X509_SIG_free, d2i_X509_SIG>(der)) {
      WB_TRY(add_encrypted_key("ENCRYPTED PRIVATE KEY", '\n' + to_base64(der) + '\n'));
    } else if (auto key = decode_der<EVP_PKEY, EVP_PKEY_free, d2i_AutoPrivateKey>(der)) {
      if (container.key)
        return make_config_error("this holds several private keys", "keep each in a file of its own");
      container.key = std::move(key);
    } else {
      return false;
    }
    return true;
  }

  Status add_certificate(OwnedCertificate certificate) {
    const auto is_same = [&](const auto& other) { return X509_cmp(other.get(), certificate.get()) == 0; };
    if (std::ranges::none_of(container.certificates, is_same))
      container.certificates.push_back(std::move(certificate));
    if (container.certificates.size() <= limits::max_certificates_per_file) return {};
    return make_config_error(
        "this holds more than " + std::to_string(limits::max_certificates_per_file) + " certificates",
        "keep only those that are needed");
  }

  const std::string& password_;
  ContentKind required_content_;
};

}  // namespace

Result<Container> parse_container(std::string_view bytes, const std::string& password,
                                  ContentKind required_content) {
  ContainerParser parser(password, required_content);
  WB_TRY(parser.add_any_format(bytes));
  const auto skipped_suffix = parser.skipped_labels.empty() ? "" : ", but a " + parser.skipped_labels.front();
  if (required_content == ContentKind::key && !parser.container.key) {
    return make_config_error("this holds no private key" + skipped_suffix, "name the key's file as `key`");
  }
  if (required_content == ContentKind::certificates && parser.container.certificates.empty()) {
    return make_config_error("this holds no certificate" + skipped_suffix, "name the certificate's file");
  }
  return std::move(parser.container);
}

}  // namespace waybill::config
