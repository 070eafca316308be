#pragma once

#include <vector>

#include "protocols/cms/algorithms.hpp"
#include "protocols/cms/keys.hpp"

// Internal to this module: RSA key transport of the content-encryption key.
namespace waybill::cms {

// Returns an encoded KeyTransRecipientInfo.
Result<std::string> wrap_key(const Certificate& recipient, KeyTransport transport, std::string_view key);

struct UnwrappedKey {
  // Random if the encrypted key was invalid, so that decryption proceeds as it would with a valid one.
  std::string key;
  bool is_valid = false;
  Certificate recipient;
};

Result<UnwrappedKey> unwrap_key(Element recipient_infos, const std::vector<Identity>& identities,
                                std::size_t key_bytes);

}  // namespace waybill::cms
