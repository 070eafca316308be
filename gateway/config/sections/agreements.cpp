#include <fmt/core.h>

#include <algorithm>

#include "gateway/config/remote/remote.hpp"
#include "gateway/config/sections/sections.hpp"
#include "gateway/model/edi_settings.hpp"

namespace waybill::config {
namespace {

StringList list_standards() {
  return {std::string(any_document_standard), std::string(x12_standard), std::string(edifact_standard)};
}

template <typename Parties>
const typename Parties::mapped_type* read_party_reference(Reader& reader, const std::string& key,
                                                          std::string& name, const Parties& parties) {
  reader.require_key(key, fmt::format("name one of `{}s`", key));
  if (!reader.read_string(key, name)) return nullptr;
  if (const auto party = parties.find(name); party != parties.end()) return &party->second;
  // Each suggestion compares against every name, so only the first diagnostics get one.
  constexpr std::size_t max_diagnostics_with_suggestions = 20;
  StringList names;
  if (reader.get_context().diagnostics.size() < max_diagnostics_with_suggestions) {
    for (const auto& party : parties) names.push_back(party.first);
  }
  reader.report_error(key, fmt::format("unknown {} {}", key, quote(name)),
                      suggest_correction(name, names, fmt::format("add it to `{}s`", key)));
  return nullptr;
}

const Host* read_host_reference(Reader& reader, std::string& name, const TradingConfig& trading) {
  if (reader.has_key("host") || trading.hosts.size() != 1)
    return read_party_reference(reader, "host", name, trading.hosts);
  // Written explicitly, so that an export stays valid when a second host is added to it.
  name = trading.hosts.begin()->first;
  reader.allow_keys({"host"});
  reader.write_canonical("host", name);
  return &trading.hosts.begin()->second;
}

void add_receive_settings(Reader& reader, const AgreementParties& parties,
                          std::vector<ReceiveSettings>& receive_settings) {
  auto receive = read_receive_settings(reader, parties);
  if (!receive) return;
  const bool uses_public_port =
      receive->transport == Transport::as2 || receive->transport == Transport::https;
  if (uses_public_port && std::ranges::find(receive_settings, receive->transport,
                                            &ReceiveSettings::transport) != receive_settings.end()) {
    return reader.report_error("transport", "duplicate: the agreement already receives by this transport",
                               "keep one entry");
  }
  receive_settings.push_back(*std::move(receive));
}

Agreement read_agreement(Reader& reader, const TradingConfig& trading) {
  Agreement agreement{.standard = std::string(any_document_standard)};
  const AgreementParties parties{
      read_host_reference(reader, agreement.host, trading),
      read_party_reference(reader, "partner", agreement.partner, trading.partners)};
  reader.read_string("standard", agreement.standard, make_choice_validator(list_standards()));
  reader.read_section(
      "send", [&](Reader& send_reader) { agreement.send = read_send_settings(send_reader, parties); });
  reader.read_list("receive", [&](Reader& receive_reader) {
    add_receive_settings(receive_reader, parties, agreement.receive);
  });
  resolve_mail_mdn_mode(reader, agreement, parties);
  read_operations(reader, agreement);
  read_edi(reader, parties, agreement);
  reader.read_duration("duplicate_window", agreement.duplicate_window, Duration::zero());
  return agreement;
}

}  // namespace

void read_agreements(Reader& reader, TradingConfig& trading) {
  std::set<std::array<std::string, 3>> seen;
  reader.read_list("agreements", [&](Reader& agreement_reader) {
    const auto& added = trading.agreements.emplace_back(read_agreement(agreement_reader, trading));
    if (added.partner.empty() || seen.insert({added.host, added.partner, added.standard}).second) return;
    agreement_reader.report_error("",
                                  fmt::format("duplicate agreement between {} and {} for {}",
                                              quote(added.host), quote(added.partner), added.standard),
                                  "join the two into one");
  });
}

}  // namespace waybill::config
