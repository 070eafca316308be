#pragma once

#include "gateway/config/reader.hpp"
#include "gateway/model/settings.hpp"

// One function for each section of the two files. A new key is one line in its section's function.
namespace waybill::config {

// waybill.yaml
void read_node(Reader& reader, NodeSettings& settings);
void read_ports(Reader& reader, NodeSettings& settings);
void read_payloads(Reader& reader, NodeSettings& settings);
void read_bridges(Reader& reader, NodeSettings& settings);
void read_messaging(Reader& reader, MessagingSettings& messaging);
bool is_loopback(const std::string& address);
// `log`, `retention` and `alerts`.
void read_log_retention_and_alerts(Reader& reader, NodeSettings& settings);

// trading.yaml
void read_parties(Reader& reader, TradingConfig& trading);
void read_agreements(Reader& reader, TradingConfig& trading);
void read_listeners(Reader& reader, TradingConfig& trading);

// The two parties of an agreement. An unknown party has already been reported, and is null.
struct AgreementParties {
  const Host* host = nullptr;
  const Partner* partner = nullptr;
};

SendSettings read_send_settings(Reader& reader, const AgreementParties& parties);
std::optional<ReceiveSettings> read_receive_settings(Reader& reader, const AgreementParties& parties);
void read_operations(Reader& reader, Agreement& agreement);
void read_edi(Reader& reader, const AgreementParties& parties, Agreement& agreement);

Result<std::string> validate_mail_address(std::string_view text);

// Reads `transport`, which determines the other valid keys. Returns false if it is missing or unknown.
bool read_transport(Reader& reader, Transport& transport);
// Reads the connection keys of every transport: url, tls, trust, user, password and timeout. A URL with
// `cleartext_scheme` is rejected unless `tls: off` is set. Returns whether it is set.
bool read_endpoint(Reader& reader, Endpoint& endpoint, const StringList& schemes,
                   std::string_view cleartext_scheme = {}, std::string_view alternative_credential_key = {});
void read_http_options(Reader& reader, Endpoint& endpoint);
// `first` and `max`.
void read_backoff(Reader& reader, Duration& initial_delay, Duration& max_delay);
// `user` and `password`. The password is required unless the key `alternative_credential_key` is present.
Credentials read_credentials(Reader& reader, std::string_view alternative_credential_key = {});
// `sign`, `encrypt`, `compress` and their options.
void read_smime_options(Reader& reader, SendSettings& send, const AgreementParties& parties);
// For transports that send the document without S/MIME.
void disable_smime_options(Reader& reader, SendSettings& send);
// `require`, for S/MIME. `defaults` must be sorted.
SecurityRequirements read_smime_requirements(Reader& reader, const AgreementParties& parties,
                                             StringList defaults);
// `require`, without checking that the parties have the necessary keys.
SecurityRequirements read_require_key(Reader& reader, StringList defaults);

// `certificate` and `password`. Empty if it could not be loaded.
std::string read_certificate(Reader& reader);
// `certificate`, `key` and `password`.
KeyPair read_key_pair(Reader& reader);
void read_trusted_roots(Reader& reader, std::string_view key, std::string& target);

// Prerequisites of an agreement. Each function reports an error at `key` if a party does not meet them.
enum class KeyUse { signing, encryption };
void require_host_key(Reader& reader, std::string_view key, const AgreementParties& parties, KeyUse use,
                      const std::string& alternative_remedy);
void require_partner_certificate(Reader& reader, std::string_view key, const AgreementParties& parties,
                                 KeyUse use, const std::string& alternative_remedy);
void require_identities(Reader& reader, const AgreementParties& parties, std::string Party::* identity,
                        const std::string& identity_key);

}  // namespace waybill::config
