#include "gateway/config/pki/certificates.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "gateway/config/limits.hpp"
#include "gateway/config/pki/container.hpp"
#include "gateway/config/validators.hpp"

namespace waybill::config {
namespace {

using CertificateList = std::vector<OwnedCertificate>;

std::string describe_certificate(const X509* certificate) {
  constexpr std::size_t max_subject_chars = 80;
  constexpr std::size_t fingerprint_bytes = 8;
  const auto subject = capture_bio_output([&](BIO* bio) {
    X509_NAME_print_ex(bio, X509_get_subject_name(certificate), 0, XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB);
  });
  std::string digest(EVP_MAX_MD_SIZE, '\0');
  X509_digest(certificate, EVP_sha256(), as_bytes(digest), nullptr);
  return fmt::format("{} (SHA-256 {})", escape_unprintable(subject.substr(0, max_subject_chars)),
                     to_hex(digest.substr(0, fingerprint_bytes)));
}

bool is_issuer(X509* issuer, X509* subject) {
  const auto* name = X509_get_issuer_name(subject);
  return X509_NAME_cmp(name, X509_get_subject_name(subject)) != 0 &&
         X509_NAME_cmp(name, X509_get_subject_name(issuer)) == 0;
}

Result<X509*> find_end_entity(const CertificateList& certificates) {
  std::vector<X509*> leaves;
  for (const auto& candidate : certificates) {
    const auto is_child = [&](const auto& other) { return is_issuer(candidate.get(), other.get()); };
    if (std::ranges::none_of(certificates, is_child)) leaves.push_back(candidate.get());
  }
  // A root whose intermediate is missing also looks like a leaf. The CA flag alone is not conclusive, since
  // many self-signed AS2 certificates have it.
  const auto is_authority = [](X509* certificate) {
    return X509_check_ca(certificate) != 0 && (X509_get_key_usage(certificate) & KU_KEY_ENCIPHERMENT) == 0;
  };
  if (!std::ranges::all_of(leaves, is_authority)) std::erase_if(leaves, is_authority);
  if (leaves.size() == 1) return leaves.front();
  return make_config_error("this holds several certificates that do not form one chain",
                           "give each its own file and its own entry");
}

Status check_public_key(const X509* certificate) {
  const auto* key = X509_get0_pubkey(certificate);
  const auto kind = key == nullptr ? EVP_PKEY_NONE : EVP_PKEY_get_base_id(key);
  if (kind != EVP_PKEY_RSA && kind != EVP_PKEY_RSA_PSS && kind != EVP_PKEY_EC) {
    return make_config_error(
        describe_certificate(certificate) + " has a kind of key that Waybill does not use",
        "use an RSA or ECDSA certificate");
  }
  const int min_bits = kind == EVP_PKEY_EC ? limits::min_curve_bits : limits::min_rsa_bits;
  if (EVP_PKEY_get_bits(key) >= min_bits) return {};
  return make_config_error(
      fmt::format("{} has a weak {} key of {} bits", describe_certificate(certificate),
                  kind == EVP_PKEY_EC ? "elliptic-curve" : "RSA", EVP_PKEY_get_bits(key)),
      fmt::format("use one of at least {} bits", min_bits));
}

// OpenSSL 3.0 takes about 1 ms to parse a certificate, and a change to one partner reloads the certificates
// of all. Only input that equals its own serialization is cached, which is never a secret. Thread-safe.
template <typename Value>
class ParseCache {
 public:
  Result<Value> load(std::string_view bytes, const std::function<Result<Value>()>& parse,
                     std::string (*serialize)(const Value&)) {
    constexpr std::size_t max_entries = 50'000;
    const std::scoped_lock lock(mutex_);
    if (const auto cached = entries_.find(std::string(bytes)); cached != entries_.end())
      return cached->second;
    auto loaded = WB_TRY(parse());
    if (entries_.size() == max_entries) entries_.clear();
    if (serialize(loaded) == bytes) entries_.emplace(bytes, loaded);
    return loaded;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, Value> entries_;
};

Result<CertificateChain> parse_chain(std::string_view bytes, const std::string& password) {
  const ErrorQueueCleaner cleaner;
  const auto certificates = WB_TRY(parse_container(bytes, password, ContentKind::certificates)).certificates;
  auto* current = WB_TRY(find_end_entity(certificates));
  WB_TRY(check_public_key(current));
  CertificateChain chain{.can_encrypt = EVP_PKEY_get_base_id(X509_get0_pubkey(current)) == EVP_PKEY_RSA,
                         .description = describe_certificate(current)};
  // Cross-signed CAs can form a cycle.
  for (std::vector<X509*> seen; current != nullptr && std::ranges::find(seen, current) == seen.end();) {
    seen.push_back(current);
    chain.pem.push_back(to_pem(current));
    const auto issuer = std::ranges::find_if(
        certificates, [&](const auto& other) { return is_issuer(other.get(), current); });
    current = issuer == certificates.end() ? nullptr : issuer->get();
  }
  return chain;
}

Result<std::string> parse_roots(std::string_view bytes) {
  const ErrorQueueCleaner cleaner;
  const auto container = WB_TRY(parse_container(bytes, "", ContentKind::certificates));
  std::string pem;
  for (const auto& certificate : container.certificates) pem += to_pem(certificate.get());
  return pem;
}

}  // namespace

Result<CertificateChain> load_chain(std::string_view bytes, const std::string& password) {
  static ParseCache<CertificateChain> chains;
  return chains.load(
      bytes, [&] { return parse_chain(bytes, password); },
      [](const CertificateChain& chain) { return join(chain.pem, ""); });
}

Result<std::string> load_roots(std::string_view bytes) {
  static ParseCache<std::string> roots;
  return roots.load(bytes, [&] { return parse_roots(bytes); }, [](const std::string& pem) { return pem; });
}

Result<std::string> load_key(std::string_view bytes, const std::string& password,
                             std::string_view certificate_pem) {
  const ErrorQueueCleaner cleaner;
  const auto key = WB_TRY(parse_container(bytes, password, ContentKind::key)).key;
  if (!certificate_pem.empty()) {
    const auto chain = WB_TRY(parse_container(certificate_pem, "", ContentKind::certificates)).certificates;
    if (X509_check_private_key(chain.front().get(), key.get()) != 1) {
      return make_config_error(
          "the key does not match the certificate " + describe_certificate(chain.front().get()),
          "name the key that this certificate was made for");
    }
  }
  return to_pem(key.get());
}

std::string describe_certificates(std::string_view pem) {
  // A single certificate was loaded recently, so load_chain() finds it in the cache.
  if (pem.find("-----BEGIN", 1) == std::string_view::npos) {
    if (const auto chain = load_chain(pem, "")) return chain->description;
  }
  const ErrorQueueCleaner cleaner;
  const auto container = parse_container(pem, "", ContentKind::certificates);
  if (!container) return "an unreadable certificate";
  const auto& certificates = container->certificates;
  return describe_certificate(certificates.front().get()) +
         (certificates.size() > 1 ? fmt::format(" and {} more", certificates.size() - 1) : "");
}

}  // namespace waybill::config
