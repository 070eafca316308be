#include <fmt/core.h>

#include <algorithm>

#include "gateway/config/sections/sections.hpp"

namespace waybill::config {
namespace {

const std::string& get_certificate_pem(const HostKey& key) { return key.key_pair.certificate; }
const std::string& get_certificate_pem(const PartnerCertificate& entry) { return entry.certificate; }

void require_usable_entry(Reader& reader, std::string_view key, const std::string& owner,
                          const std::string& entry_kind, const auto& entries, KeyUse use,
                          const std::string& alternative_remedy) {
  const auto is_signing_only = [&](const auto& entry) {
    return reader.get_context().signing_only_certificates.contains(get_certificate_pem(entry));
  };
  if (entries.empty()) {
    reader.report_error(key,
                        fmt::format("{} has no {} for {}", owner, entry_kind,
                                    use == KeyUse::signing ? "signatures" : "encryption"),
                        fmt::format("add one to its `{}s`, or {}", entry_kind, alternative_remedy));
  } else if (use == KeyUse::encryption && std::ranges::all_of(entries, is_signing_only)) {
    reader.report_error(
        key,
        fmt::format("{} has only an elliptic-curve or RSA-PSS {}, which cannot be used for encryption", owner,
                    entry_kind),
        fmt::format("add an RSA one to its `{}s`, or {}", entry_kind, alternative_remedy));
  }
}

}  // namespace

void require_host_key(Reader& reader, std::string_view key, const AgreementParties& parties, KeyUse use,
                      const std::string& alternative_remedy) {
  if (parties.host == nullptr) return;
  require_usable_entry(reader, key, "host " + quote(parties.host->name), "key", parties.host->keys, use,
                       alternative_remedy);
}

void require_partner_certificate(Reader& reader, std::string_view key, const AgreementParties& parties,
                                 KeyUse use, const std::string& alternative_remedy) {
  if (parties.partner == nullptr) return;
  require_usable_entry(reader, key, "partner " + quote(parties.partner->name), "certificate",
                       parties.partner->certificates, use, alternative_remedy);
}

void require_identities(Reader& reader, const AgreementParties& parties, std::string Party::* identity,
                        const std::string& identity_key) {
  const auto require_identity = [&](const Party* party, std::string_view role) {
    if (party == nullptr || !(party->*identity).empty()) return;
    reader.report_error("transport",
                        fmt::format("{} {} has no valid `{}`", role, quote(party->name), identity_key),
                        "give it one, since this transport names both sides by it");
  };
  require_identity(parties.host, "host");
  require_identity(parties.partner, "partner");
}

}  // namespace waybill::config
