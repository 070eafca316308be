#pragma once

#include <memory>

#include "gateway/interfaces/vault.hpp"

// The Vault implementation: AES-256-GCM and HMAC-SHA256 under keys derived from the master key.
namespace waybill::cms {

// A new random key, as one line of text.
Result<std::string> generate_master_key();
Result<std::unique_ptr<Vault>> open_vault(std::string_view master_key);

}  // namespace waybill::cms
