#include "gateway/engine/monitoring/certificates.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "gateway/engine/trading_index.hpp"

namespace waybill::engine {
namespace {

// Collects certificates in groups whose members can replace each other.
class CertificateList {
 public:
  void add(CertificateUse use, const std::string& owner, const Result<cms::Certificate>& certificate,
           std::optional<Time> valid_from = {}, std::optional<Time> valid_until = {}) {
    if (certificate)
      entries.push_back(
          {use, owner, *certificate, valid_from, valid_until.value_or(certificate->get_not_after())});
  }

  void end_group() {
    const auto group = std::span(entries).subspan(std::exchange(grouped_count_, entries.size()));
    Time latest_expiry;
    for (const auto& member : group) latest_expiry = std::max(latest_expiry, member.expires_at);
    for (auto& member : group) member.has_successor = member.expires_at < latest_expiry;
  }

  std::vector<ConfiguredCertificate> entries;

 private:
  std::size_t grouped_count_ = 0;
};

void add_endpoint_certificates(CertificateList& list, const TradingIndex& trading_index,
                               const std::string& partner, const Endpoint& endpoint) {
  if (endpoint.client_certificate)
    list.add(CertificateUse::our_client, partner,
             trading_index.get_certificate(endpoint.client_certificate->certificate));
  list.end_group();
  // A bundle of several roots is skipped: it is unknown which one the server needs.
  if (!endpoint.trusted_certificates.empty() &&
      endpoint.trusted_certificates.find("-----BEGIN") == endpoint.trusted_certificates.rfind("-----BEGIN"))
    list.add(CertificateUse::trust, partner, trading_index.get_certificate(endpoint.trusted_certificates));
  list.end_group();
}

void add_tls_certificate(CertificateList& list, const std::string& name,
                         const ListenSettings& listen_settings) {
  if (!listen_settings.tls) return;
  std::ostringstream pem;
  pem << std::ifstream(listen_settings.tls->certificate).rdbuf();
  list.add(CertificateUse::tls, name, cms::Certificate::from_pem(pem.str()));
  list.end_group();
}

}  // namespace

std::vector<ConfiguredCertificate> list_configured_certificates(const Context& context,
                                                                const NodeSettings& settings) {
  const auto trading_index = context.get_trading_index();
  const auto& trading = trading_index->get_config();
  CertificateList list;
  for (const auto& [name, host] : trading.hosts) {
    for (const auto& key : host.keys)
      list.add(CertificateUse::host_key, name, trading_index->get_certificate(key.key_pair.certificate),
               key.active_from);
    list.end_group();
  }
  for (const auto& [name, partner] : trading.partners) {
    for (const auto& entry : partner.certificates)
      list.add(CertificateUse::partner, name, trading_index->get_certificate(entry.certificate),
               entry.active_from, entry.trusted_until);
    list.end_group();
    for (const auto& pem : partner.client_certificates)
      list.add(CertificateUse::partner_client, name, trading_index->get_certificate(pem));
    list.end_group();
  }
  for (const auto& agreement : trading.agreements) {
    if (agreement.send)
      add_endpoint_certificates(list, *trading_index, agreement.partner, agreement.send->endpoint);
    for (const auto& receive_settings : agreement.receive)
      add_endpoint_certificates(list, *trading_index, agreement.partner, receive_settings.endpoint);
  }
  add_tls_certificate(list, "public", settings.public_port);
  add_tls_certificate(list, "private", settings.private_port);

  const auto get_sort_key = [](const ConfiguredCertificate& configured) {
    return std::tie(configured.expires_at, configured.use, configured.owner,
                    configured.certificate.get_der());
  };
  std::ranges::sort(list.entries, {}, get_sort_key);
  const auto duplicates = std::ranges::unique(list.entries, {}, get_sort_key);
  list.entries.erase(duplicates.begin(), duplicates.end());
  return std::move(list.entries);
}

std::string describe_expiry(const ConfiguredCertificate& configured, Time now) {
  return fmt::format("the {} certificate of {} ({}) {} on {}", to_string(configured.use), configured.owner,
                     configured.certificate.get_description(),
                     configured.expires_at < now ? "expired" : "expires",
                     format_date(configured.expires_at - Time::duration(1)));
}

}  // namespace waybill::engine
