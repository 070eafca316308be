#include <algorithm>

#include "protocols/pgp/pgp.hpp"
#include "protocols/pgp/rnp.hpp"

namespace waybill::pgp {
namespace {

std::unexpected<Error> make_key_error(const std::string& reason, const std::string& suggestion) {
  return fail(Code::configuration, reason + "; " + suggestion);
}

Status unprotect_keys(const std::vector<Key>& keys, const std::string& password) {
  // An export of subkeys only has a stub in place of the primary secret.
  const auto has_secret = [](const Key& key) {
    RnpString protection;
    return test_key_property(key, rnp_key_have_secret) &&
           rnp_key_get_protection_type(key, protection.get_address()) == 0 &&
           !std::string_view(protection).starts_with("GPG-");
  };
  if (std::ranges::none_of(keys, has_secret))
    return make_key_error("this holds no secret key", "export it with `gpg --export-secret-keys`");
  for (const auto& key : keys) {
    if (has_secret(key) && test_key_property(key, rnp_key_is_protected) &&
        rnp_key_unprotect(key, password.c_str()) != 0)
      return make_key_error("the key's password is missing or wrong", "give it as `password`");
  }
  return {};
}

}  // namespace

Result<std::string> load_key(std::string_view file, const std::string& password, bool is_secret_key) {
  Keyring keyring;
  const auto import_status =
      keyring.import_keys(file.substr(file.contains("-----BEGIN PGP") ? file.find("-----BEGIN PGP") : 0));
  if (!import_status) return make_key_error(import_status.error().message, "export it with gpg");
  const auto keys = keyring.list_keys();
  const auto is_primary = [](const Key& key) { return test_key_property(key, rnp_key_is_primary); };
  if (std::ranges::count_if(keys, is_primary) != 1)
    return make_key_error("the file must hold exactly one key", "export each to a file of its own");
  if (is_secret_key) WB_TRY(unprotect_keys(keys, password));

  ViewSource empty_source("");
  StringSink armored;
  const RnpStreams streams(empty_source, armored);
  const auto flags = RNP_KEY_EXPORT_ARMORED | RNP_KEY_EXPORT_SUBKEYS |
                     (is_secret_key ? RNP_KEY_EXPORT_SECRET : RNP_KEY_EXPORT_PUBLIC);
  WB_TRY(
      check_rnp_result(rnp_key_export(*std::ranges::find_if(keys, is_primary), streams.get_output(), flags),
                       Code::configuration, "the key cannot be stored"));
  rnp_output_finish(streams.get_output());
  std::erase(armored.text, '\r');
  return std::move(armored.text);
}

}  // namespace waybill::pgp
