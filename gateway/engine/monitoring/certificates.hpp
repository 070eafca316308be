#pragma once

#include "gateway/engine/context.hpp"
#include "gateway/model/settings.hpp"
#include "protocols/cms/keys.hpp"

// The configured certificates and their expiry times, for metrics and alerts.
namespace waybill::engine {

enum class CertificateUse { host_key, partner, partner_client, our_client, trust, tls };
constexpr auto get_enum_names(CertificateUse) {
  return std::array{"host", "partner", "partner-client", "client", "trust", "tls"};
}

struct ConfiguredCertificate {
  CertificateUse use = CertificateUse::host_key;
  // A host, a partner, or for TLS "public" or "private".
  std::string owner;
  cms::Certificate certificate;
  std::optional<Time> valid_from;
  // The configured `until`, or by default the certificate's notAfter.
  Time expires_at;
  // Another certificate with the same owner and use expires later, so this expiry needs no action.
  bool has_successor = false;
};

// The certificates of the trading configuration and of this node's ports, sorted by expiry time.
std::vector<ConfiguredCertificate> list_configured_certificates(const Context& context,
                                                                const NodeSettings& settings);

// "the partner certificate of globex (CN=...) expires on 2027-06-01"
std::string describe_expiry(const ConfiguredCertificate& configured, Time now);

}  // namespace waybill::engine
