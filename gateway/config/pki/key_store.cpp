#include "gateway/config/pki/key_store.hpp"

#include <openssl/pkcs12.h>

#include "gateway/config/pki/legacy.hpp"
#include "gateway/config/validators.hpp"

namespace waybill::config {
namespace {

void free_safes(STACK_OF(PKCS7) * safes) { sk_PKCS7_pop_free(safes, PKCS7_free); }
void free_bags(STACK_OF(PKCS12_SAFEBAG) * bags) { sk_PKCS12_SAFEBAG_pop_free(bags, PKCS12_SAFEBAG_free); }

std::string get_bag_alias(PKCS12_SAFEBAG* bag) {
  char* name = PKCS12_get_friendlyname(bag);
  auto alias = to_lowercase(name != nullptr ? name : "");
  OPENSSL_free(name);
  return alias;
}

// Returns null for another bag type, and for a key that is encrypted with a different password.
OwnedKey extract_bag_key(const PKCS12_SAFEBAG* bag, const std::string& password) {
  if (const auto* plain = PKCS12_SAFEBAG_get0_p8inf(bag)) return OwnedKey(EVP_PKCS82PKEY(plain));
  if (PKCS12_SAFEBAG_get_nid(bag) != NID_pkcs8ShroudedKeyBag) return nullptr;
  const Owned<PKCS8_PRIV_KEY_INFO, PKCS8_PRIV_KEY_INFO_free> info(
      PKCS12_decrypt_skey(bag, password.c_str(), -1));
  return OwnedKey(info ? EVP_PKCS82PKEY(info.get()) : nullptr);
}

struct BagContents {
  std::multimap<std::string, OwnedCertificate> certificates;
  std::multimap<std::string, OwnedKey> keys;

  bool add_safe(PKCS7* safe, const std::string& password) {
    const Owned<STACK_OF(PKCS12_SAFEBAG), free_bags> bags(
        PKCS7_type_is_encrypted(safe) ? PKCS12_unpack_p7encdata(safe, password.c_str(), -1)
                                      : PKCS12_unpack_p7data(safe));
    for (int index = 0; index < sk_PKCS12_SAFEBAG_num(bags.get()); ++index) {
      auto* bag = sk_PKCS12_SAFEBAG_value(bags.get(), index);
      if (auto key = extract_bag_key(bag, password)) keys.emplace(get_bag_alias(bag), std::move(key));
      if (OwnedCertificate certificate{PKCS12_SAFEBAG_get1_cert(bag)})
        certificates.emplace(get_bag_alias(bag), std::move(certificate));
    }
    return bags != nullptr;
  }

  KeyStore to_key_store() const {
    KeyStore store;
    for (const auto& [alias, certificate] : certificates) store.try_emplace(alias, to_pem(certificate.get()));
    for (const auto& [alias, key] : keys) {
      for (const auto& [name, certificate] : certificates) {
        const bool is_first_or_same_alias = store[alias].key.empty() || name == alias;
        if (is_first_or_same_alias && X509_check_private_key(certificate.get(), key.get()) == 1)
          store[alias] = {to_pem(certificate.get()), to_pem(key.get())};
      }
    }
    return store;
  }
};

}  // namespace

Result<KeyStore> parse_key_store(std::string_view bytes, const std::string& password) {
  const LegacyAlgorithms legacy;
  const ErrorQueueCleaner cleaner;
  const auto file = decode_der<PKCS12, PKCS12_free, d2i_PKCS12>(bytes);
  if (!file)
    return make_config_error("this is not a PKCS#12 store",
                             "convert it with `keytool -importkeystore -deststoretype pkcs12`");
  const auto make_wrong_password_error = [] {
    return fail(Code::unauthenticated, "the password does not open this store");
  };
  if (PKCS12_mac_present(file.get()) == 1 && PKCS12_verify_mac(file.get(), password.c_str(), -1) != 1)
    return make_wrong_password_error();
  const Owned<STACK_OF(PKCS7), free_safes> safes(PKCS12_unpack_authsafes(file.get()));
  BagContents bags;
  for (int index = 0; index < sk_PKCS7_num(safes.get()); ++index) {
    if (!bags.add_safe(sk_PKCS7_value(safes.get(), index), password)) return make_wrong_password_error();
  }
  return bags.to_key_store();
}

}  // namespace waybill::config
