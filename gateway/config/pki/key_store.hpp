#pragma once

#include <map>

#include "gateway/model/trading_config.hpp"

namespace waybill::config {

// Keyed by lowercase alias, as Java compares them. The key is empty if the store has only the certificate.
using KeyStore = std::map<std::string, KeyPair, std::less<>>;

// Parses a PKCS#12 file with any number of keys.
Result<KeyStore> parse_key_store(std::string_view bytes, const std::string& password);

}  // namespace waybill::config
