#include <set>

#include "gateway/base/strings.hpp"
#include "protocols/pgp/pgp.hpp"
#include "protocols/pgp/rnp.hpp"

namespace waybill::pgp {
namespace {

Status import_all_keys(Keyring& keyring, const PgpKeys* keys) {
  if (keys == nullptr) return {};
  for (const auto& text : keys->keys) WB_TRY(keyring.import_keys(text));
  return {};
}

// Empty if it was not encrypted.
Result<std::string> describe_encryption(rnp_op_verify_t operation) {
  RnpString mode;
  RnpString cipher;
  bool is_intact = false;
  WB_TRY(check_rnp_result(
      rnp_op_verify_get_protection_info(operation, mode.get_address(), cipher.get_address(), &is_intact),
      Code::decrypt, "its encryption is not known"));
  if (std::string_view(mode) == "none") return "";
  if (!is_intact) return fail(Code::decrypt, "it is encrypted without integrity protection, or was changed");
  return "encrypted with " + std::string(cipher);
}

// The keyring also contains the host's keys, and a file that the host signed must not be accepted as the
// partner's.
Result<std::string> verify_signer(rnp_op_verify_t operation,
                                  const std::set<std::string>& trusted_fingerprints) {
  std::size_t signature_count = 0;
  rnp_op_verify_get_signature_count(operation, &signature_count);
  Error error{Code::insufficient_security, "it is not signed, as the agreement requires"};
  for (std::size_t i = 0; i < signature_count; ++i) {
    rnp_op_verify_signature_t signature = nullptr;
    Key key;
    rnp_op_verify_get_signature_at(operation, i, &signature);
    rnp_op_verify_signature_get_key(signature, key.get_address());
    const auto fingerprint = key != nullptr ? get_primary_fingerprint(key) : "";
    const auto signature_status =
        check_rnp_result(rnp_op_verify_signature_get_status(signature), Code::signature,
                         "its signature by the OpenPGP key " + fingerprint + " does not hold");
    if (!trusted_fingerprints.contains(fingerprint)) {
      error = {Code::signature, "it is signed by a key that is not among the partner's pgp_keys"};
    } else if (!signature_status) {
      error = signature_status.error();
    } else if (!test_key_property(key, rnp_key_is_valid)) {
      error = {Code::signature,
               "it is signed by the OpenPGP key " + fingerprint + ", which is expired or revoked"};
    } else {
      return "signed by the OpenPGP key " + fingerprint;
    }
  }
  return std::unexpected(error);
}

}  // namespace

Result<std::string> unpack(Source& message, SecurityRequirements requirements, const Keys& keys, Sink& sink) {
  Keyring keyring;
  WB_TRY(import_all_keys(keyring, keys.partner_keys));
  std::set<std::string> trusted_fingerprints;
  for (const auto& key : keyring.list_keys()) trusted_fingerprints.insert(get_primary_fingerprint(key));
  trusted_fingerprints.erase("");
  WB_TRY(import_all_keys(keyring, keys.host_keys));

  const RnpStreams streams(message, sink);
  UniqueHandle<rnp_op_verify_t, rnp_op_verify_destroy> operation;
  WB_TRY(check_rnp_result(
      rnp_op_verify_create(operation.get_address(), keyring, streams.get_input(), streams.get_output()),
      Code::internal, "OpenPGP cannot be used"));
  // verify_signer() checks each signature below.
  rnp_op_verify_set_flags(operation, RNP_VERIFY_IGNORE_SIGS_ON_DECRYPT);
  const auto result = rnp_op_verify_execute(operation);
  rnp_output_finish(streams.get_output());
  WB_TRY(streams.get_status());
  if (result == RNP_ERROR_NO_SUITABLE_KEY)
    return fail(Code::decrypt, "it is encrypted to a key that is not among the host's pgp_keys");
  if (result == RNP_ERROR_SIGNATURE_INVALID) WB_TRY(verify_signer(operation, trusted_fingerprints));
  WB_TRY(check_rnp_result(result, requirements.encryption ? Code::decrypt : Code::signature,
                          "it is not an OpenPGP message, or is damaged"));

  const auto encryption = WB_TRY(describe_encryption(operation));
  if (requirements.encryption && encryption.empty())
    return fail(Code::insufficient_security, "it is not encrypted, as the agreement requires");
  const auto signer = verify_signer(operation, trusted_fingerprints);
  if (requirements.signature) WB_TRY(signer);
  std::vector steps{encryption, signer.value_or("")};
  std::erase(steps, "");
  return join(steps, "; ");
}

}  // namespace waybill::pgp
