#pragma once

#include "gateway/base/stream.hpp"
#include "gateway/model/transport_settings.hpp"

// OpenPGP messages (RFC 4880), streamed. All keys are arguments: there is no keyring and no agent.
namespace waybill::pgp {

// Converts an exported key, binary or armored, to the format that PgpKeys stores. With `is_secret_key`,
// `file` must contain a secret key; otherwise only the public part is kept. An error message has the form
// "reason; suggestion".
Result<std::string> load_key(std::string_view file, const std::string& password, bool is_secret_key);

// Either may be null where it is not needed.
struct Keys {
  const PgpKeys* host_keys = nullptr;
  const PgpKeys* partner_keys = nullptr;
};

// Both return a description of the operations and their keys, for the audit trail.
Result<std::string> pack(Source& content, const std::string& file_name, const PgpOptions& options,
                         const Keys& keys, Sink& sink);
// The bytes written to `sink` can be trusted only once this has succeeded.
Result<std::string> unpack(Source& message, SecurityRequirements requirements, const Keys& keys, Sink& sink);

}  // namespace waybill::pgp
