#pragma once

#include <optional>
#include <string>

#include "gateway/base/result.hpp"
#include "gateway/model/trading_config.hpp"

// Keeps the credentials of an HTTP endpoint off unencrypted connections, unless it has `tls: off`.
namespace waybill {

struct CleartextCredential {
  // The configuration key that holds the unencrypted address: "url" or "proxy".
  std::string key;
  std::string problem;
  std::string remedy;
};

std::optional<CleartextCredential> find_cleartext_credential(const Endpoint& endpoint);
// For a stored revision, which may predate this check. The error is transient, so documents stay queued.
Status check_credentials_encrypted(const Endpoint& endpoint);

}  // namespace waybill
