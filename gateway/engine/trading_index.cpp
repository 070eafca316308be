#include "gateway/engine/trading_index.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

namespace waybill::engine {
namespace {

template <typename Index>
const Partner* find_indexed_partner(const Index& index, std::string_view key) {
  const auto found = index.find(key);
  return found == index.end() ? nullptr : found->second;
}

// The key with the latest `active_from` that has passed, or else with the nearest future one. Ties go to the
// first listed.
template <typename Key>
const Key* select_active_key(const std::vector<const Key*>& keys, Time now) {
  const auto distance = [&](const Key* key) {
    const auto active_from = key->active_from.value_or(Time());
    return std::pair(active_from > now, abs(now - active_from));
  };
  return keys.empty() ? nullptr : *std::ranges::min_element(keys, {}, distance);
}

template <typename Parties>
std::string find_storage_name(const Parties& parties, const NameHistory& history, std::string_view name) {
  if (const auto party = parties.find(name); party != parties.end()) return party->second.storage_name;
  std::string_view found = name;
  for (const auto& [storage_name, names] : history.entries) {
    if (names.back() == name) return storage_name;
    if (std::ranges::count(names, name) > 0) found = storage_name;
  }
  return std::string(found);
}

}  // namespace

Result<const Operation*> ResolvedAgreement::find_operation(std::string_view name) const {
  const auto found = agreement.operations.find(name);
  if (found != agreement.operations.end()) return &found->second;
  const auto names = std::views::keys(agreement.operations);
  return fail(Code::unknown_operation,
              fmt::format("the agreement between {} and {} has no operation {}; it has {}", host.name,
                          partner.name, quote(name), join({names.begin(), names.end()}, ", ")));
}

const ReceiveSettings* ResolvedAgreement::find_receive_settings(Transport transport) const {
  const auto found = std::ranges::find(agreement.receive, transport, &ReceiveSettings::transport);
  return found == agreement.receive.end() ? nullptr : &*found;
}

SecurityRequirements get_min_agreement_requirements(const Agreement& agreement, Transport transport,
                                                    SecurityRequirements minimum) {
  for (const auto& entry : agreement.receive) {
    if (entry.transport != transport) continue;
    minimum = {minimum.signature && entry.required_security.signature,
               minimum.encryption && entry.required_security.encryption};
  }
  return minimum;
}

SecurityRequirements ResolvedAgreement::get_min_requirements(Transport transport) const {
  SecurityRequirements minimum;
  for (const auto& resolved : trading_index->list_agreements(partner)) {
    if (&resolved.host == &host)
      minimum = get_min_agreement_requirements(resolved.agreement, transport, minimum);
  }
  return minimum;
}

Result<cms::Identity> ResolvedAgreement::get_signing_identity(Time now) const {
  std::vector<const HostKey*> keys;
  keys.reserve(host.keys.size());
  for (const auto& key : host.keys) keys.push_back(&key);
  const auto* key = select_active_key(keys, now);
  if (key == nullptr) return fail(Code::sign, host.name + " has no key to sign with; add one to its keys");
  return trading_index->get_identity(key->key_pair);
}

Result<cms::Certificate> ResolvedAgreement::get_encryption_certificate(Time now) const {
  std::vector<const PartnerCertificate*> usable;
  std::string problem = "has no RSA certificate to encrypt to; add one to its certificates";
  for (const auto& entry : partner.certificates) {
    const auto certificate = WB_TRY(trading_index->get_certificate(entry.certificate));
    const auto trusted_until = entry.trusted_until.value_or(certificate.get_not_after());
    if (!certificate.can_encrypt()) continue;
    if (now <= trusted_until) usable.push_back(&entry);
    problem = fmt::format(
        "has no current certificate: {} expired on {}; add its successor, or trust it for longer with until: "
        "DATE",
        certificate.get_description(), format_date(trusted_until));
  }
  const auto* entry = select_active_key(usable, now);
  // Transient, because an admin can add a certificate while the message stays queued.
  if (entry == nullptr) return make_transient_error(Code::encrypt, partner.name + " " + problem);
  return trading_index->get_certificate(entry->certificate);
}

Result<cms::Identity> ResolvedAgreement::find_identity(const cms::Certificate& host_certificate) const {
  for (const auto& key : host.keys) {
    auto identity = WB_TRY(trading_index->get_identity(key.key_pair));
    if (identity.certificate.get_der() == host_certificate.get_der()) return identity;
  }
  return fail(Code::sign, host.name + " has no key for " + host_certificate.get_description());
}

Result<smime::UnpackingKeys> ResolvedAgreement::get_unpacking_keys() const {
  smime::UnpackingKeys keys{.partner_name = partner.name};
  for (const auto& key : host.keys) {
    auto identity = WB_TRY(trading_index->get_identity(key.key_pair));
    keys.identities.push_back(std::move(identity));
  }
  for (const auto& entry : partner.certificates) {
    const auto certificate = WB_TRY(trading_index->get_certificate(entry.certificate));
    keys.trusted_certificates.push_back(
        {certificate, entry.trusted_until.value_or(certificate.get_not_after())});
  }
  return keys;
}

TradingIndex::TradingIndex(TradingConfig trading) : config_(std::move(trading)) {
  for (const auto& agreement : config_.agreements) agreements_.emplace(agreement.partner, &agreement);
  for (const auto& [name, partner] : config_.partners) {
    if (!partner.as2_id.empty()) by_as2_id_[partner.as2_id] = &partner;
    if (partner.credentials) by_user_[partner.credentials->user] = &partner;
    for (const auto& pem : partner.client_certificates) {
      if (const auto parsed = get_certificate(pem))
        by_client_certificate_[parsed->get_der()] = {&partner, parsed->get_not_after()};
    }
  }
}

Result<ResolvedAgreement> TradingIndex::resolve_agreement(std::string_view host, std::string_view partner,
                                                          std::string_view standard) const {
  const auto partner_entry = config_.partners.find(partner);
  if (partner_entry == config_.partners.end()) {
    return fail(Code::unknown_partner,
                "there is no partner " + quote(partner) + "; add it to trading.yaml, and apply that");
  }
  if (!host.empty() && !config_.hosts.contains(host))
    return fail(Code::unknown_partner, "there is no host " + quote(host));
  if (host.empty() && config_.hosts.size() > 1) {
    return fail(Code::bad_request, "there are several hosts; say with fromTp which one sends");
  }
  std::string other_standards;
  for (const auto& found : list_agreements(partner_entry->second)) {
    if (!host.empty() && found.host.name != host) continue;
    if (found.agreement.standard == standard) return found;
    other_standards += (other_standards.empty() ? "; it has one for " : " and ") + found.agreement.standard;
  }
  return fail(Code::configuration,
              fmt::format("{} has no agreement with {} for the standard {}{}",
                          host.empty() ? "the host" : host, partner, quote(standard), other_standards));
}

Result<ResolvedAgreement> TradingIndex::resolve_stored_agreement(std::string_view host,
                                                                 std::string_view partner,
                                                                 std::string_view standard) const {
  auto found = WB_TRY(resolve_agreement(config_.host_names.get_name(host),
                                        config_.partner_names.get_name(partner), standard));
  if (found.partner.storage_name == partner && (host.empty() || found.host.storage_name == host))
    return found;
  return fail(
      Code::unknown_partner,
      fmt::format(
          "the agreement was removed; the one between {} and {} belongs to another party of the same name",
          found.host.name, found.partner.name));
}

std::string TradingIndex::get_host_storage_name(std::string_view name) const {
  return find_storage_name(config_.hosts, config_.host_names, name);
}

std::string TradingIndex::get_partner_storage_name(std::string_view name) const {
  return find_storage_name(config_.partners, config_.partner_names, name);
}

std::vector<ResolvedAgreement> TradingIndex::list_agreements(const Partner& partner) const {
  std::vector<ResolvedAgreement> resolved_agreements;
  const auto [first, last] = agreements_.equal_range(partner.name);
  for (auto entry = first; entry != last; ++entry) {
    resolved_agreements.push_back(
        {shared_from_this(), config_.hosts.at(entry->second->host), partner, *entry->second});
  }
  return resolved_agreements;
}

const Partner* TradingIndex::find_partner_by_as2_id(std::string_view id) const {
  return find_indexed_partner(by_as2_id_, id);
}

const Partner* TradingIndex::find_partner_by_user(std::string_view user) const {
  return find_indexed_partner(by_user_, user);
}

const Partner* TradingIndex::find_partner_by_client_certificate(const std::string& der, Time now) const {
  const auto found = by_client_certificate_.find(der);
  return found != by_client_certificate_.end() && now <= found->second.second ? found->second.first : nullptr;
}

template <typename T, typename Parse>
Result<T> TradingIndex::get_or_parse(Cache<T>& cache, const void* source, Parse parse) const {
  const std::scoped_lock lock(mutex_);
  auto found = cache.find(source);
  if (found == cache.end()) found = cache.emplace(source, parse()).first;
  return found->second;
}

Result<cms::Certificate> TradingIndex::get_certificate(const std::string& pem) const {
  return get_or_parse(certificates_, &pem, [&] { return cms::Certificate::from_pem(pem); });
}

Result<cms::Identity> TradingIndex::get_identity(const KeyPair& key_pair) const {
  return get_or_parse(identities_, &key_pair,
                      [&] { return cms::Identity::from_pem(key_pair.certificate, key_pair.key); });
}

Result<xml::Schema> TradingIndex::get_schema(const std::string& xsd) const {
  return get_or_parse(schemas_, &xsd, [&] { return xml::Schema::compile(xsd); });
}

}  // namespace waybill::engine
