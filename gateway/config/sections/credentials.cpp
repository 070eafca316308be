#include "gateway/config/pki/certificates.hpp"
#include "gateway/config/sections/sections.hpp"

namespace waybill::config {
namespace {

// The password only decrypts the file, and is not stored. Returns std::nullopt if `password` is present but
// invalid.
std::optional<std::string> read_file_password(Reader& reader) {
  auto password = reader.read_raw("password");
  return reader.has_key("password") ? password : "";
}

std::optional<std::string> read_certificate_file(Reader& reader) {
  reader.require_key("certificate", "name the certificate's file");
  return reader.read_file_contents("certificate");
}

enum class IssuerPolicy { drop, include };

std::string load_and_store_certificate(Reader& reader, const std::string& bytes, const std::string& password,
                                       IssuerPolicy issuer_policy) {
  auto chain =
      reader.get_context().is_stored_revision ? CertificateChain{{bytes}, true} : load_chain(bytes, password);
  if (!chain) {
    reader.report_error("certificate", chain.error());
    return "";
  }
  auto pem = issuer_policy == IssuerPolicy::include ? join(chain->pem, "") : chain->pem.front();
  if (!chain->can_encrypt) reader.get_context().signing_only_certificates.insert(pem);
  reader.write_canonical("certificate", pem);
  return pem;
}

}  // namespace

std::string read_certificate(Reader& reader) {
  const auto bytes = read_certificate_file(reader);
  const auto password = read_file_password(reader);
  return bytes && password ? load_and_store_certificate(reader, *bytes, *password, IssuerPolicy::drop) : "";
}

KeyPair read_key_pair(Reader& reader) {
  KeyPair pair;
  auto bytes = read_certificate_file(reader);
  const auto password = read_file_password(reader);
  const auto raw_key = reader.read_raw("key");
  if (!password) return pair;
  if (bytes) pair.certificate = load_and_store_certificate(reader, *bytes, *password, IssuerPolicy::include);

  const bool is_reference = raw_key && is_secret_reference(*raw_key);
  if (raw_key) {
    bytes = is_reference ? reader.resolve_secret("key", *raw_key) : reader.read_file_contents("key");
  } else if (reader.has_key("key") || pair.certificate.empty()) {
    return pair;
  }
  if (!bytes) return pair;
  const bool skips_validation = reader.get_context().is_stored_revision ||
                                (is_reference && reader.get_context().secret_resolver == nullptr);
  auto key = skips_validation ? *bytes : load_key(*bytes, *password, pair.certificate);
  if (key) {
    pair.key = *std::move(key);
    reader.write_canonical_secret("key", pair.key);
  } else {
    reader.report_error(raw_key ? "key" : "certificate", key.error());
  }
  return pair;
}

void read_trusted_roots(Reader& reader, std::string_view key, std::string& target) {
  const auto bytes = reader.read_file_contents(key);
  if (!bytes) return;
  auto pem = reader.get_context().is_stored_revision ? *bytes : load_roots(*bytes);
  if (!pem) return reader.report_error(key, pem.error());
  target = *std::move(pem);
  reader.write_canonical(key, target);
}

Credentials read_credentials(Reader& reader, std::string_view alternative_credential_key) {
  Credentials credentials;
  reader.require_key("user", "give the user's name with the password");
  reader.read_string("user", credentials.user, [](std::string_view user) -> Result<std::string> {
    if (!user.empty() && !user.contains(':')) return std::string(user);
    return make_config_error("a user's name cannot be empty or have a colon",
                             "give `user` and `password` apart");
  });
  if (alternative_credential_key.empty() || !reader.has_key(alternative_credential_key))
    reader.require_key("password", "give the user's password");
  reader.read_secret("password", credentials.password);
  return credentials;
}

}  // namespace waybill::config
