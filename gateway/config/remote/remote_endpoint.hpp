#pragma once

#include "gateway/config/sections/sections.hpp"
#include "gateway/model/transport_settings.hpp"

// Readers that the file transfer and mail transports share.
namespace waybill::config {

// As read_endpoint(), for protocols that start in cleartext unless their scheme ends in "s". Returns whether
// `tls: off` allows the connection to stay in cleartext.
bool read_tls_server(Reader& reader, Endpoint& endpoint, const StringList& schemes,
                     std::string_view alternative_credential_key = {});
// `every`, `after` and `move_to`.
void read_poll_settings(Reader& reader, ReceiveSettings& receive, PostProcessAction& post_process_action,
                        std::string& move_to, const Validator& move_to_validator);
// Reads the file that `key` names as a secret, which is stored encrypted. `load` validates it and returns the
// form to store.
std::string read_secret_file(Reader& reader, std::string_view key, const Validator& load);

// Reports at `key` unless the party has OpenPGP keys.
void require_pgp_key(Reader& reader, std::string_view key, const Party* party);

}  // namespace waybill::config
