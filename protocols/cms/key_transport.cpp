#include "protocols/cms/key_transport.hpp"

#include <fmt/core.h>
#include <openssl/rsa.h>

#include <algorithm>

namespace waybill::cms {
namespace {

struct RecipientInfo {
  explicit RecipientInfo(Element fields)
      : version(fields.pop_child(tag::integer)),
        identifier(fields.pop_child()),
        transport(fields.pop_child(tag::sequence)),
        encrypted_key(fields.pop_child()) {}

  Element version;
  Element identifier;
  AlgorithmIdentifier transport;
  Element encrypted_key;
};

// `oaep` is empty for PKCS #1.
OpensslPtr<EVP_PKEY_CTX> create_rsa_context(EVP_PKEY* key, int (*init)(EVP_PKEY_CTX*),
                                            std::optional<PaddingDigests> oaep) {
  OpensslPtr<EVP_PKEY_CTX> context(EVP_PKEY_CTX_new_from_pkey(nullptr, key, nullptr));
  auto* raw = context.get();
  const bool is_initialized =
      raw && init(raw) == 1 &&
      (!oaep || (EVP_PKEY_CTX_set_rsa_padding(raw, RSA_PKCS1_OAEP_PADDING) > 0 &&
                 EVP_PKEY_CTX_set_rsa_oaep_md(raw, get_evp_algorithm(oaep->hash)) > 0 &&
                 EVP_PKEY_CTX_set_rsa_mgf1_md(raw, get_evp_algorithm(oaep->mask)) > 0));
  return is_initialized ? std::move(context) : nullptr;
}

Result<RecipientInfo> find_recipient(Element infos, const std::vector<Identity>& identities) {
  constexpr std::size_t max_reported_recipients = 3;
  std::vector<std::string_view> other_recipients;
  while (const auto element = infos.pop_child()) {
    const RecipientInfo info(element);
    if (element.get_tag() != tag::sequence || !info.encrypted_key) continue;
    const auto is_recipient = [&](const Identity& identity) {
      return identity.certificate.matches_identifier(info.identifier.get_encoding());
    };
    if (std::ranges::any_of(identities, is_recipient)) return info;
    if (other_recipients.size() < max_reported_recipients)
      other_recipients.push_back(info.identifier.get_encoding());
  }
  if (other_recipients.empty())
    return fail(Code::decrypt, "the message is not encrypted to any RSA certificate");
  std::vector<std::string> recipient_descriptions(other_recipients.size());
  std::ranges::transform(other_recipients, recipient_descriptions.begin(), describe_identifier);
  std::vector<std::string> identity_descriptions(identities.size());
  std::ranges::transform(identities, identity_descriptions.begin(),
                         [](const Identity& identity) { return identity.certificate.get_description(); });
  return fail(Code::decrypt,
              fmt::format("encrypted to {}; we have {}", join(recipient_descriptions, " and "),
                          identity_descriptions.empty() ? "no key" : join(identity_descriptions, " and ")));
}

Result<std::optional<PaddingDigests>> parse_oaep_digests(AlgorithmIdentifier transport) {
  const int nid = transport.oid.get_nid();
  if (nid == NID_rsaEncryption) return std::nullopt;
  if (nid == NID_rsaesOaep) return PaddingDigests::parse(transport.parameters, Code::decrypt);
  return fail(Code::decrypt, "the message's key is encrypted with " + transport.oid.get_oid_name() +
                                 ", which is refused; the sender should use RSA");
}

// Replaces `key` if `encrypted_key` decrypts to a key of the same size, without branching on the result.
bool decrypt_content_key(EVP_PKEY_CTX& context, std::string_view encrypted_key, std::size_t modulus_bytes,
                         std::string& key) {
  std::string decrypted(std::max(modulus_bytes, key.size()), '\0');
  auto size = decrypted.size();
  const int result = EVP_PKEY_decrypt(&context, as_writable_bytes(decrypted), &size, as_bytes(encrypted_key),
                                      encrypted_key.size());
  ERR_clear_error();
  const unsigned is_valid_key =
      static_cast<unsigned>(result == 1) & static_cast<unsigned>(size == key.size());
  const volatile unsigned opaque_mask = 0U - is_valid_key;
  const unsigned mask = opaque_mask;
  for (std::size_t i = 0; i < key.size(); ++i) {
    as_writable_bytes(key)[i] =
        (as_writable_bytes(decrypted)[i] & mask) | (as_writable_bytes(key)[i] & ~mask);
  }
  return is_valid_key != 0;
}

}  // namespace

Result<std::string> wrap_key(const Certificate& recipient, KeyTransport transport, std::string_view key) {
  if (!recipient.can_encrypt()) {
    return fail(Code::encrypt, "cannot encrypt to " + recipient.get_description() + ": its key is not RSA");
  }
  std::optional<PaddingDigests> oaep;
  if (transport == KeyTransport::oaep) oaep = PaddingDigests{Digest::sha256, Digest::sha256};
  const auto context = create_rsa_context(recipient.get_public_key(), EVP_PKEY_encrypt_init, oaep);
  std::string encrypted_key(EVP_PKEY_get_size(recipient.get_public_key()), '\0');
  auto size = encrypted_key.size();
  if (!context || EVP_PKEY_encrypt(context.get(), as_writable_bytes(encrypted_key), &size, as_bytes(key),
                                   key.size()) != 1) {
    return make_openssl_error(Code::encrypt, "cannot encrypt to " + recipient.get_description());
  }
  const auto algorithm =
      oaep ? encode_algorithm(NID_rsaesOaep, encode_der(tag::sequence, oaep->encode_der_fields()))
           : encode_algorithm(NID_rsaEncryption, encode_der(tag::null, ""));
  return encode_der(tag::sequence, encode_small_integer(0) + recipient.get_identifier() + algorithm +
                                       encode_der(tag::octets, encrypted_key));
}

Result<UnwrappedKey> unwrap_key(Element recipient_infos, const std::vector<Identity>& identities,
                                std::size_t key_bytes) {
  const auto info = WB_TRY(find_recipient(recipient_infos, identities));
  const auto oaep = WB_TRY(parse_oaep_digests(info.transport));
  UnwrappedKey unwrapped;
  unwrapped.key = WB_TRY(generate_random_bytes(key_bytes));
  // Renewed self-signed certificates often keep the name and the serial number, so every match is tried.
  for (const auto& identity : identities) {
    if (!identity.certificate.matches_identifier(info.identifier.get_encoding())) continue;
    const auto context = create_rsa_context(identity.key.get(), EVP_PKEY_decrypt_init, oaep);
    if (!context)
      return make_openssl_error(Code::decrypt,
                                "cannot decrypt with " + identity.certificate.get_description());
    const bool is_valid_key = decrypt_content_key(*context, info.encrypted_key.get_octets(),
                                                  EVP_PKEY_get_size(identity.key.get()), unwrapped.key);
    if (!unwrapped.is_valid) unwrapped.recipient = identity.certificate;
    unwrapped.is_valid |= is_valid_key;
  }
  return unwrapped;
}

}  // namespace waybill::cms
