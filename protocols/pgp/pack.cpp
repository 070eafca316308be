#include "gateway/base/strings.hpp"
#include "protocols/pgp/pgp.hpp"
#include "protocols/pgp/rnp.hpp"

namespace waybill::pgp {
namespace {

// The subkey for `usage` of the first key that has a valid one.
Result<Key> find_usable_key(Keyring& keyring, const PgpKeys* keys, const char* usage, Code code,
                            const std::string& owner_name) {
  for (const auto& text : keys != nullptr ? keys->keys : std::vector<std::string>()) {
    Keyring single_keyring;
    WB_TRY(single_keyring.import_keys(text));
    WB_TRY(keyring.import_keys(text));
    const auto primary = keyring.find(get_primary_fingerprint(single_keyring.list_keys().at(0)));
    Key key;
    if (rnp_key_get_default_key(primary, usage, 0, key.get_address()) == RNP_SUCCESS && key != nullptr &&
        test_key_property(key, rnp_key_is_valid)) {
      return key;
    }
  }
  // Retryable, since an administrator can add a key while the message is queued.
  return make_transient_error(code, owner_name + " has no OpenPGP key that may " + usage +
                                        " and is neither expired nor revoked; add one to its pgp_keys");
}

struct PackOperation {
  const Keyring& keyring;
  const RnpStreams& streams;
  const std::string& file_name;
  bool is_armored;

  Status sign(const Key& signer) const {
    const auto check_step = [](rnp_result_t result) {
      return check_rnp_result(result, Code::sign, "OpenPGP signing failed");
    };
    UniqueHandle<rnp_op_sign_t, rnp_op_sign_destroy> operation;
    WB_TRY(check_step(
        rnp_op_sign_create(operation.get_address(), keyring, streams.get_input(), streams.get_output())));
    WB_TRY(check_step(rnp_op_sign_set_hash(operation, RNP_ALGNAME_SHA256)));
    WB_TRY(check_step(rnp_op_sign_add_signature(operation, signer, nullptr)));
    WB_TRY(check_step(rnp_op_sign_set_armor(operation, is_armored)));
    WB_TRY(check_step(rnp_op_sign_set_file_name(operation, file_name.c_str())));
    return check_step(rnp_op_sign_execute(operation));
  }

  // Without AEAD, which many products cannot read, but with the modification detection code.
  Status encrypt(const Key& recipient, const std::optional<Key>& signer) const {
    const auto check_step = [](rnp_result_t result) {
      return check_rnp_result(result, Code::encrypt, "OpenPGP encryption failed");
    };
    UniqueHandle<rnp_op_encrypt_t, rnp_op_encrypt_destroy> operation;
    WB_TRY(check_step(
        rnp_op_encrypt_create(operation.get_address(), keyring, streams.get_input(), streams.get_output())));
    WB_TRY(check_step(rnp_op_encrypt_add_recipient(operation, recipient)));
    WB_TRY(check_step(rnp_op_encrypt_set_cipher(operation, RNP_ALGNAME_AES_256)));
    WB_TRY(check_step(rnp_op_encrypt_set_aead(operation, "None")));
    WB_TRY(check_step(rnp_op_encrypt_set_hash(operation, RNP_ALGNAME_SHA256)));
    if (signer) WB_TRY(check_step(rnp_op_encrypt_add_signature(operation, *signer, nullptr)));
    WB_TRY(check_step(rnp_op_encrypt_set_armor(operation, is_armored)));
    WB_TRY(check_step(rnp_op_encrypt_set_file_name(operation, file_name.c_str())));
    return check_step(rnp_op_encrypt_execute(operation));
  }
};

}  // namespace

Result<std::string> pack(Source& content, const std::string& file_name, const PgpOptions& options,
                         const Keys& keys, Sink& sink) {
  Keyring keyring;
  std::optional<Key> signer;
  std::optional<Key> recipient;
  std::vector<std::string> steps;
  if (options.sign) {
    signer.emplace(WB_TRY(find_usable_key(keyring, keys.host_keys, "sign", Code::sign, "the host")));
    steps.push_back("signed by the OpenPGP key " + get_primary_fingerprint(*signer));
  }
  if (options.encrypt) {
    recipient.emplace(
        WB_TRY(find_usable_key(keyring, keys.partner_keys, "encrypt", Code::encrypt, "the partner")));
    steps.push_back("encrypted with AES256 to the OpenPGP key " + get_primary_fingerprint(*recipient));
  }
  const RnpStreams streams(content, sink);
  const PackOperation pack_operation{keyring, streams, file_name, options.armor};
  const auto status =
      recipient ? pack_operation.encrypt(*recipient, signer) : pack_operation.sign(signer.value());
  rnp_output_finish(streams.get_output());
  WB_TRY(streams.get_status());
  WB_TRY(status);
  return join(steps, "; ");
}

}  // namespace waybill::pgp
