#include <fmt/core.h>

#include <algorithm>

#include "gateway/config/limits.hpp"
#include "gateway/config/remote/remote.hpp"
#include "gateway/config/sections/sections.hpp"

namespace waybill::config {
namespace {

// Maps each identity that must be unique to the party that has it.
class IdentityOwners {
 public:
  void register_identity(Reader& reader, const std::string& key, const std::string& identity,
                         const Party& party) {
    if (identity.empty()) return;
    const auto [existing, is_inserted] = owners_.try_emplace({key, identity}, party.name);
    if (is_inserted || existing->second == party.name) return;
    reader.report_error(key, fmt::format("duplicate: {} has the same `{}`", quote(existing->second), key),
                        "give each its own, so that a message leads to one of them");
  }

 private:
  std::map<std::pair<std::string, std::string>, std::string> owners_;
};

struct EdiSyntax {
  const char* key;
  std::size_t max_qualifier_chars;
  std::size_t max_id_chars;
  bool requires_qualifier;
};

std::optional<EdiIdentity> read_edi_identity(Reader& party_reader, const EdiSyntax& syntax,
                                             const Party& party, IdentityOwners& owners) {
  EdiIdentity identity;
  const bool is_present = party_reader.read_section(syntax.key, [&](Reader& reader) {
    if (syntax.requires_qualifier) reader.require_key("qualifier", "give one such as ZZ or 01");
    reader.read_string("qualifier", identity.qualifier, make_ascii_validator(syntax.max_qualifier_chars));
    reader.require_key("id", "give the id that stands in the interchange header");
    reader.read_string("id", identity.id, make_ascii_validator(syntax.max_id_chars));
  });
  if (!is_present) return std::nullopt;
  if (!identity.id.empty())
    owners.register_identity(party_reader, syntax.key, identity.qualifier + '\n' + identity.id, party);
  return identity;
}

void read_identities(Reader& reader, Party& party, IdentityOwners& owners) {
  reader.read_string("renamed_from", party.renamed_from, validate_name);
  if (!party.name.empty() && party.renamed_from == party.name)
    reader.report_error("renamed_from", "this is the current name",
                        "give the previous name, or remove the key");
  owners.register_identity(reader, "renamed_from", party.renamed_from, party);
  reader.read_string("as2_id", party.as2_id, validate_as2_id);
  owners.register_identity(reader, "as2_id", party.as2_id, party);
  reader.read_string("email", party.email, validate_mail_address);
  party.x12 = read_edi_identity(reader, {"x12", 2, 15, true}, party, owners);
  party.edifact = read_edi_identity(reader, {"edifact", 4, 35, false}, party, owners);
}

void read_host(Reader& host_reader, Host& host, IdentityOwners& owners) {
  read_identities(host_reader, host, owners);
  read_pgp_keys(host_reader, host, true);
  host_reader.read_list("keys", [&](Reader& reader) {
    auto& key = host.keys.emplace_back(HostKey{read_key_pair(reader)});
    reader.read_time("from", key.active_from);
  });
}

PartnerCertificate read_partner_certificate(Reader& reader) {
  PartnerCertificate entry{read_certificate(reader)};
  reader.read_time("from", entry.active_from);
  reader.read_time("until", entry.trusted_until, std::chrono::days(1) - Time::duration(1));
  if (entry.active_from && entry.trusted_until && *entry.trusted_until < *entry.active_from) {
    reader.report_error("until", "this lies before `from`", "correct one of the dates");
  }
  return entry;
}

void read_partner(Reader& partner_reader, Partner& partner, IdentityOwners& owners) {
  read_identities(partner_reader, partner, owners);
  read_pgp_keys(partner_reader, partner, false);
  partner_reader.read_bool("paused", partner.is_paused);
  partner_reader.read_list("certificates", [&](Reader& reader) {
    partner.certificates.push_back(read_partner_certificate(reader));
  });
  partner_reader.read_section("login", [&](Reader& reader) {
    partner.credentials = read_credentials(reader);
    owners.register_identity(reader, "user", partner.credentials->user, partner);
  });
  partner_reader.read_list("client_certificates", [&](Reader& reader) {
    owners.register_identity(reader, "certificate",
                             partner.client_certificates.emplace_back(read_certificate(reader)), partner);
  });
}

}  // namespace

Result<std::string> validate_mail_address(std::string_view text) {
  const auto parts = split(text, '@');
  if (parts.size() == 2 && !parts[0].empty() && !parts[1].empty() &&
      text.find_first_of(" <>(),;:\"") == std::string_view::npos) {
    return std::string(text);
  }
  return make_config_error(quote(text) + " is not a mail address",
                           "write it like edi@acme.example, without a name");
}

void read_parties(Reader& reader, TradingConfig& trading) {
  IdentityOwners host_owners;
  reader.read_named_sections("hosts", validate_name, [&](const std::string& name, Reader& host_reader) {
    trading.hosts[name].name = trading.hosts[name].storage_name = name;
    read_host(host_reader, trading.hosts[name], host_owners);
  });
  IdentityOwners partner_owners;
  reader.read_named_sections("partners", validate_name, [&](const std::string& name, Reader& partner_reader) {
    trading.partners[name].name = trading.partners[name].storage_name = name;
    read_partner(partner_reader, trading.partners[name], partner_owners);
  });
}

}  // namespace waybill::config
