#include "gateway/config/rename_detection.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "gateway/base/strings.hpp"

namespace waybill::config {
namespace {

// The name of a setting, and its value.
using Attribute = std::pair<std::string_view, std::string>;
using Identities = std::map<std::string_view, std::string>;

constexpr std::string_view polled_directory = "polled directory";

// The settings that identify a party after a rename.
struct PartyProfile {
  const Party* party = nullptr;
  Identities identities;
  // Two parties may have these in common.
  std::set<Attribute> attributes;
};
// By name.
using PartyProfiles = std::map<std::string_view, PartyProfile>;

Identities list_identities(const Party& party) {
  Identities identities;
  if (!party.as2_id.empty()) identities["as2_id"] = party.as2_id;
  if (!party.email.empty()) identities["email"] = to_lowercase(party.email);
  if (party.x12) identities["x12 id"] = party.x12->qualifier + '\n' + party.x12->id;
  if (party.edifact) identities["edifact id"] = party.edifact->qualifier + '\n' + party.edifact->id;
  return identities;
}

bool has_common_value(const Identities& first, const Identities& second) {
  return std::ranges::find_first_of(first, second) != first.end();
}

bool has_common_key(const Identities& first, const Identities& second) {
  return std::ranges::any_of(first, [&](const auto& entry) { return second.contains(entry.first); });
}

std::string format_location(const Endpoint& endpoint) {
  return endpoint.url + (endpoint.url.ends_with('/') ? " " : "/ ") +
         (endpoint.credentials ? endpoint.credentials->user : "");
}

void add_endpoints(const Agreement& agreement, PartyProfile& profile) {
  // A mail relay and a mailbox serve all partners.
  if (agreement.send && !agreement.send->mail)
    profile.attributes.emplace("send URL", format_location(agreement.send->endpoint));
  for (const auto& receive_settings : agreement.receive) {
    if (receive_settings.file_transfer)
      profile.attributes.emplace(polled_directory, format_location(receive_settings.endpoint));
  }
}

PartyProfiles make_host_profiles(const TradingConfig& trading) {
  PartyProfiles profiles;
  for (const auto& [name, host] : trading.hosts) {
    auto& profile = profiles[name] = {&host, list_identities(host)};
    for (const auto& key : host.keys) profile.attributes.emplace("certificate", key.key_pair.certificate);
  }
  for (const auto& agreement : trading.agreements) {
    auto& profile = profiles.at(agreement.host);
    add_endpoints(agreement, profile);
    profile.attributes.emplace("partner", trading.partners.at(agreement.partner).storage_name);
  }
  return profiles;
}

PartyProfiles make_partner_profiles(const TradingConfig& trading) {
  PartyProfiles profiles;
  for (const auto& [name, partner] : trading.partners) {
    auto& profile = profiles[name] = {&partner, list_identities(partner)};
    if (partner.credentials) profile.identities["login"] = partner.credentials->user;
    for (const auto& entry : partner.certificates)
      profile.attributes.emplace("certificate", entry.certificate);
    for (const auto& pem : partner.client_certificates) profile.attributes.emplace("client certificate", pem);
  }
  for (const auto& agreement : trading.agreements) add_endpoints(agreement, profiles.at(agreement.partner));
  return profiles;
}

// The parties of the current revision that a new party may be replacing, indexed by identity and by
// attribute.
class ReplacedParties {
 public:
  ReplacedParties(const PartyProfiles& current, const PartyProfiles& next) {
    std::map<std::string_view, const PartyProfile*> successors;
    for (const auto& profile : std::views::values(next)) successors[profile.party->storage_name] = &profile;
    for (const auto& profile : std::views::values(current)) {
      const auto successor = successors.find(profile.party->storage_name);
      const bool is_removed = successor == successors.end();
      if (!is_removed) retained_storage_names_.insert(profile.party->storage_name);
      // A party that keeps none of its identities may be another one that reuses the name.
      if (!is_removed && has_common_value(profile.identities, successor->second->identities)) continue;
      for (const auto& identity : profile.identities) by_identity_.emplace(identity, &profile);
      if (!is_removed) continue;
      for (const auto& attribute : profile.attributes) by_attribute_.emplace(attribute, &profile);
    }
  }

  // The party that `added` resembles, and the setting that they share.
  std::optional<std::pair<const Party*, std::string_view>> find_match(const PartyProfile& added) const {
    for (const auto& identity : added.identities) {
      const auto found = by_identity_.find(identity);
      if (found != by_identity_.end() && found->second->party->storage_name != added.party->storage_name)
        return std::pair(found->second->party, identity.first);
    }
    if (retained_storage_names_.contains(added.party->storage_name)) return std::nullopt;
    for (const auto& attribute : added.attributes) {
      for (auto [entry, end] = by_attribute_.equal_range(attribute); entry != end; ++entry) {
        // Different identities distinguish two parties, but the files of a polled directory would be
        // delivered again in either case.
        if (attribute.first == polled_directory ||
            !has_common_key(added.identities, entry->second->identities))
          return std::pair(entry->second->party, attribute.first);
      }
    }
    return std::nullopt;
  }

 private:
  // The storage names that both revisions have.
  std::set<std::string_view> retained_storage_names_;
  std::map<Attribute, const PartyProfile*> by_identity_;
  std::multimap<Attribute, const PartyProfile*> by_attribute_;
};

void report_renames(std::string_view section, const PartyProfiles& current, const PartyProfiles& next,
                    std::vector<Diagnostic>& diagnostics) {
  const ReplacedParties replaced(current, next);
  for (const auto& [name, profile] : next) {
    const auto match = current.contains(name) ? std::nullopt : replaced.find_match(profile);
    if (!match) continue;
    const auto& [previous, setting] = *match;
    diagnostics.push_back(
        {.message = fmt::format("{}.{}: this looks like a rename of {}, which had the same {}", section, name,
                                quote(previous->name), setting),
         .remedy = fmt::format(
             "add `renamed_from: {0}` to keep its queue, control numbers and duplicate detection, "
             "or remove {0} in a separate change first if this is another party",
             previous->name)});
  }
}

}  // namespace

bool shares_identity(const Party& first, const Party& second) {
  return has_common_value(list_identities(first), list_identities(second));
}

std::vector<Diagnostic> find_undeclared_renames(const TradingConfig& current, const TradingConfig& next) {
  std::vector<Diagnostic> diagnostics;
  report_renames("hosts", make_host_profiles(current), make_host_profiles(next), diagnostics);
  report_renames("partners", make_partner_profiles(current), make_partner_profiles(next), diagnostics);
  return diagnostics;
}

}  // namespace waybill::config
