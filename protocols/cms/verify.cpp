#include <fmt/core.h>
#include <openssl/rsa.h>

#include <algorithm>

#include "protocols/cms/algorithms.hpp"
#include "protocols/cms/ber_reader.hpp"
#include "protocols/cms/digest.hpp"
#include "protocols/cms/signature.hpp"

namespace waybill::cms {
namespace {

struct SignerInfo {
  explicit SignerInfo(Element fields)
      : version(fields.pop_child(tag::integer)),
        identifier(fields.pop_child()),
        digest(fields.pop_child(tag::sequence)),
        attributes(fields.pop_child(tag::make_context_tag(0))),
        scheme(fields.pop_child(tag::sequence)),
        value(fields.pop_child()) {}

  Element version;
  Element identifier;
  AlgorithmIdentifier digest;
  Element attributes;
  AlgorithmIdentifier scheme;
  Element value;
};

struct SignatureScheme {
  Digest digest;
  // Set for RSASSA-PSS only.
  std::optional<Digest> mask;
  int salt_bytes = 20;
};

std::unexpected<Error> make_malformed_signature_error() {
  return fail(Code::signature, "the signature is malformed: it is not CMS signed data with a signer");
}

Element extract_signer_infos(std::string_view signature) {
  Element info(signature);
  if (info.pop_child(tag::oid).get_nid() != NID_pkcs7_signed) return {};
  auto signed_data = info.pop_child(tag::make_context_tag(0)).pop_child(tag::sequence);
  for (const int skipped_tag :
       {tag::integer, tag::set, tag::sequence, tag::make_context_tag(0), tag::make_context_tag(1)}) {
    signed_data.pop_child(skipped_tag);
  }
  return signed_data.pop_child(tag::set);
}

// Returns the first SignerInfo that identifies one of `certificates`. Other signers are not verified.
Result<SignerInfo> find_signer(std::string_view signature, const std::vector<Certificate>& certificates,
                               std::string_view owner_name) {
  auto signers = extract_signer_infos(signature);
  std::string_view first_identifier;
  while (const auto element = signers.pop_child(tag::sequence)) {
    const SignerInfo signer(element);
    if (!signer.version || !signer.digest.oid || !signer.scheme.oid || !signer.value) break;
    const auto identifier = signer.identifier.get_encoding();
    if (std::ranges::any_of(
            certificates, [&](const auto& candidate) { return candidate.matches_identifier(identifier); })) {
      return signer;
    }
    if (first_identifier.empty()) first_identifier = identifier;
  }
  if (first_identifier.empty()) return make_malformed_signature_error();
  std::vector<std::string> descriptions;
  descriptions.reserve(certificates.size());
  for (const auto& candidate : certificates) descriptions.push_back(candidate.get_description());
  return fail(Code::signature,
              fmt::format("signed by a certificate with {}; {} has {} configured",
                          describe_identifier(first_identifier), owner_name,
                          descriptions.empty() ? "no certificate" : join(descriptions, " and ")));
}

Result<SignatureScheme> parse_signature_scheme(const SignerInfo& signer, Digest content_digest) {
  const int nid = signer.scheme.oid.get_nid();
  if (nid == NID_rsaEncryption || nid == NID_X9_62_id_ecPublicKey) return SignatureScheme{content_digest};
  if (nid == NID_rsassaPss) {
    auto parameters = signer.scheme.parameters;
    const auto digests = WB_TRY(PaddingDigests::parse(parameters, Code::signature));
    SignatureScheme scheme{digests.hash, digests.mask};
    if (const auto salt = parameters.pop_child(tag::make_context_tag(2)).pop_child(tag::integer)) {
      scheme.salt_bytes = 0;
      for (const unsigned char byte : salt.get_content().substr(0, 2))
        scheme.salt_bytes = scheme.salt_bytes << 8 | byte;
    }
    return scheme;
  }
  int key_type = NID_undef;
  OBJ_find_sigid_algs(nid, nullptr, &key_type);
  if (key_type != NID_rsaEncryption && key_type != NID_X9_62_id_ecPublicKey) {
    return fail(Code::signature, "the message is signed with " + signer.scheme.oid.get_oid_name() +
                                     ", which is refused; the sender should use RSA or ECDSA");
  }
  const auto digest = WB_TRY(parse_digest_oid(signer.scheme.oid, Code::signature));
  return SignatureScheme{digest};
}

bool verify_hash_signature(EVP_PKEY* key, const SignatureScheme& scheme, std::string_view value,
                           std::string_view hash_value) {
  const OpensslPtr<EVP_PKEY_CTX> context(EVP_PKEY_CTX_new_from_pkey(nullptr, key, nullptr));
  auto* raw = context.get();
  const bool is_valid =
      raw && EVP_PKEY_verify_init(raw) == 1 &&
      EVP_PKEY_CTX_set_signature_md(raw, get_evp_algorithm(scheme.digest)) > 0 &&
      (!scheme.mask || (EVP_PKEY_CTX_set_rsa_padding(raw, RSA_PKCS1_PSS_PADDING) > 0 &&
                        EVP_PKEY_CTX_set_rsa_mgf1_md(raw, get_evp_algorithm(*scheme.mask)) > 0 &&
                        EVP_PKEY_CTX_set_rsa_pss_saltlen(raw, scheme.salt_bytes) > 0)) &&
      EVP_PKEY_verify(raw, as_bytes(value), value.size(), as_bytes(hash_value), hash_value.size()) == 1;
  if (!is_valid) ERR_clear_error();
  return is_valid;
}

// Without signed attributes, only PKCS #1 recovery can show that the key signed different content.
bool is_signature_recoverable(EVP_PKEY* key, std::string_view value) {
  const OpensslPtr<EVP_PKEY_CTX> context(EVP_PKEY_CTX_new_from_pkey(nullptr, key, nullptr));
  std::string recovered(EVP_PKEY_get_size(key), '\0');
  auto size = recovered.size();
  const bool is_recovered = context && EVP_PKEY_verify_recover_init(context.get()) == 1 &&
                            EVP_PKEY_verify_recover(context.get(), as_writable_bytes(recovered), &size,
                                                    as_bytes(value), value.size()) == 1;
  ERR_clear_error();
  return is_recovered;
}

Element find_attribute_value(Element attributes, int nid) {
  while (auto attribute = attributes.pop_child(tag::sequence)) {
    if (attribute.pop_child(tag::oid).get_nid() == nid) return attribute.pop_child(tag::set).pop_child();
  }
  return {};
}

std::unexpected<Error> make_content_changed_error(const Certificate& signer) {
  return fail(Code::integrity, "the content was changed after it was signed by " + signer.get_description());
}

Status check_attributes(const Element& attributes, std::string_view content_hash, const Certificate& signer) {
  const auto type = find_attribute_value(attributes, NID_pkcs9_contentType);
  const auto declared_hash = find_attribute_value(attributes, NID_pkcs9_messageDigest);
  if (!declared_hash || (type && type.get_nid() != NID_pkcs7_data)) {
    return fail(Code::signature, "the signature's attributes do not describe a signed document");
  }
  if (declared_hash.get_octets() != content_hash) return make_content_changed_error(signer);
  return {};
}

}  // namespace

Result<VerificationResult> verify_signature(std::string_view signature,
                                            const std::vector<Certificate>& certificates,
                                            std::string_view owner_name,
                                            const ContentHashFunction& hash_content) {
  const auto signer = WB_TRY(find_signer(signature, certificates, owner_name));
  VerificationResult result{.has_attributes = static_cast<bool>(signer.attributes)};
  result.digest = WB_TRY(parse_digest_oid(signer.digest.oid, Code::signature));
  const auto scheme = WB_TRY(parse_signature_scheme(signer, result.digest));
  result.content_hash = WB_TRY(hash_content(result.digest));
  const auto hash_value =
      signer.attributes ? compute_digest(scheme.digest, encode_der(tag::set, signer.attributes.get_content()))
                        : result.content_hash;
  result.signed_digest = hash_value;
  const auto value = signer.value.get_octets();
  for (; result.signer_index < certificates.size(); ++result.signer_index) {
    const auto& certificate = certificates[result.signer_index];
    if (!certificate.matches_identifier(signer.identifier.get_encoding())) continue;
    if (verify_hash_signature(certificate.get_public_key(), scheme, value, hash_value)) {
      if (signer.attributes) WB_TRY(check_attributes(signer.attributes, result.content_hash, certificate));
      return result;
    }
    if (!signer.attributes && is_signature_recoverable(certificate.get_public_key(), value)) {
      return make_content_changed_error(certificate);
    }
  }
  return fail(Code::signature,
              fmt::format("the signature names {}'s certificate with {}, but does not verify with its key",
                          owner_name, describe_identifier(signer.identifier.get_encoding())));
}

Result<std::string> detach_signature(mime::Reader& signed_data, Sink& content) {
  BerReader ber(signed_data, Code::signature, "signed data");
  WB_TRY(ber.enter_content_info());
  auto fields = encode_small_integer(1);
  fields += WB_TRY(ber.read_element(tag::set));
  WB_TRY(ber.enter_element(tag::sequence));
  const auto type = WB_TRY(ber.read_element(tag::oid));
  fields += encode_der(tag::sequence, type);
  WB_TRY(ber.enter_element(tag::make_context_tag(0)));
  WB_TRY(ber.open_octets(tag::octets));
  WB_TRY(copy(ber, content));
  WB_TRY(ber.leave_element());
  WB_TRY(ber.leave_element());
  for (const int retained_tag : {tag::make_context_tag(0), tag::make_context_tag(1), tag::set})
    fields += WB_TRY(ber.read_optional_element(retained_tag));
  WB_TRY(ber.leave_all_elements());
  return encode_content_info(NID_pkcs7_signed, fields);
}

}  // namespace waybill::cms
