#include "gateway/config/renames.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value_from.hpp>
#include <boost/json/value_to.hpp>
#include <ranges>
#include <set>

#include "gateway/base/strings.hpp"
#include "gateway/config/rename_detection.hpp"

namespace waybill::config {
namespace {

template <typename PartyType>
using PartyMap = std::map<std::string, PartyType, std::less<>>;

// No configured name contains '~'.
template <typename Predicate>
std::string make_unique_name(const std::string& name, const Predicate& is_used) {
  auto candidate = name;
  for (int suffix = 2; is_used(candidate); ++suffix) candidate = fmt::format("{}~{}", name, suffix);
  return candidate;
}

std::map<std::string, std::string> index_by_latest_name(const NameHistory& history) {
  std::map<std::string, std::string> storage_names;
  for (const auto& [storage_name, names] : history.entries) storage_names[names.back()] = storage_name;
  return storage_names;
}

// Afterwards each party's entry ends with its name, and no other entry does.
template <typename PartyType>
void record_names(const PartyMap<PartyType>& parties, NameHistory& history) {
  for (const auto& [name, party] : parties) {
    if (party.storage_name == name && !history.entries.contains(name)) continue;
    auto& names = history.entries[party.storage_name];
    if (names.empty() && is_valid_name(party.storage_name)) names.push_back(party.storage_name);
    std::erase(names, name);
    names.push_back(name);
  }
  auto used = index_by_latest_name(history);
  for (auto& [storage_name, names] : history.entries) {
    const auto current_owner = parties.find(names.back());
    if (current_owner == parties.end() || current_owner->second.storage_name == storage_name) continue;
    names.push_back(
        make_unique_name(current_owner->first, [&](const std::string& name) { return used.contains(name); }));
    used[names.back()] = storage_name;
  }
}

// For the hosts, or for the partners.
template <typename PartyType>
class StorageNameAssigner {
 public:
  StorageNameAssigner(std::string_view section, const PartyMap<PartyType>& current,
                      const NameHistory& history, PartyMap<PartyType>& next,
                      std::vector<Diagnostic>& diagnostics)
      : section_(section), current_(current), history_(history), next_(next), diagnostics_(diagnostics) {}

  // Returns the history of the next revision.
  NameHistory assign_all() {
    for (auto& party : std::views::values(next_)) {
      party.storage_name = find_rename_source(party);
      if (!party.storage_name.empty() && !assigned_.insert(party.storage_name).second)
        report_error(party, "another entry is renamed from the same party",
                     "keep `renamed_from` in one of them");
    }
    for (auto& party : std::views::values(next_)) {
      if (party.storage_name.empty()) {
        party.storage_name = choose_storage_name(party.name);
        assigned_.insert(party.storage_name);
      } else if (const auto existing = current_.find(party.name);
                 existing != current_.end() && !assigned_.contains(existing->second.storage_name)) {
        report_error(party,
                     fmt::format("{} exists already, and two parties cannot be merged", quote(party.name)),
                     fmt::format("remove {} in a separate change first", party.name));
      }
    }
    auto history = history_;
    record_names(next_, history);
    return history;
  }

 private:
  bool had_name(const std::string& storage_name, const std::string& name) const {
    const auto entry = history_.entries.find(storage_name);
    return entry != history_.entries.end() && std::ranges::count(entry->second, name) > 0;
  }

  // The storage name that `renamed_from` transfers in this revision. Empty if there is none, as when the key
  // stays in the file after it took effect.
  std::string find_rename_source(const Party& party) {
    if (party.renamed_from.empty()) return "";
    const auto source = current_.find(party.renamed_from);
    const auto existing = current_.find(party.name);
    if (existing == current_.end())
      return source != current_.end() ? source->second.storage_name : find_previous_owner(party);
    if (source == current_.end()) return "";
    const bool took_effect = existing->second.renamed_from == party.renamed_from ||
                             had_name(existing->second.storage_name, party.renamed_from);
    // Two parties that exchange their names a second time have the same keys as before.
    const bool identity_moved =
        shares_identity(party, source->second) && !shares_identity(party, existing->second);
    return took_effect && !identity_moved ? "" : source->second.storage_name;
  }

  // `renamed_from` names no current party: it was removed, or renamed before, or never was on this gateway.
  std::string find_previous_owner(const Party& party) {
    const auto& name = party.renamed_from;
    if (next_.contains(name)) return "";
    if (const auto removed = by_latest_name_.find(name); removed != by_latest_name_.end())
      return removed->second;
    for (const auto& [storage_name, names] : history_.entries) {
      if (!had_name(storage_name, name)) continue;
      if (!next_.contains(names.back())) return storage_name;
      report_error(party, fmt::format("{} was already renamed to {}", quote(name), quote(names.back())),
                   "remove the key, or name the party that this one replaces");
      return "";
    }
    return name;
  }

  // A party that was removed and is added again continues with its state.
  std::string choose_storage_name(const std::string& name) const {
    const auto entry = by_latest_name_.find(name);
    if (entry != by_latest_name_.end() && !assigned_.contains(entry->second)) return entry->second;
    return make_unique_name(name, [&](const std::string& candidate) {
      return assigned_.contains(candidate) || history_.entries.contains(candidate);
    });
  }

  void report_error(const Party& party, const std::string& message, std::string remedy) {
    diagnostics_.push_back({.message = fmt::format("{}.{}.renamed_from: {}", section_, party.name, message),
                            .remedy = std::move(remedy)});
  }

  const std::string_view section_;
  const PartyMap<PartyType>& current_;
  const NameHistory& history_;
  const std::map<std::string, std::string> by_latest_name_ = index_by_latest_name(history_);
  PartyMap<PartyType>& next_;
  std::vector<Diagnostic>& diagnostics_;
  std::set<std::string> assigned_;
};

template <typename PartyType>
void load_section(const boost::json::value* stored, PartyMap<PartyType>& parties, NameHistory& history) {
  if (stored == nullptr) return;
  history.entries = boost::json::value_to<decltype(history.entries)>(*stored);
  for (const auto& [storage_name, names] : history.entries) {
    if (const auto party = parties.find(names.back()); party != parties.end())
      party->second.storage_name = storage_name;
  }
}

// `key` is "host" or "partner".
void translate_section(boost::json::object& document, const std::string& key,
                       const NameHistory& document_history, const NameHistory& later) {
  auto* parties = document.if_contains(key + 's');
  if (parties == nullptr) return;
  const auto storage_names = index_by_latest_name(document_history);
  const auto translate_name = [&](const std::string& name) {
    const auto entry = storage_names.find(name);
    return later.get_name(entry == storage_names.end() ? name : entry->second);
  };
  boost::json::object translated;
  for (auto& party : parties->as_object()) {
    party.value().as_object().erase("renamed_from");
    translated[translate_name(party.key())] = std::move(party.value());
  }
  *parties = std::move(translated);
  if (!document.contains("agreements")) return;
  for (auto& agreement : document.at("agreements").as_array())
    agreement.at(key) = translate_name(std::string(agreement.at(key).as_string()));
}

}  // namespace

std::vector<Diagnostic> assign_storage_names(const TradingConfig& current, TradingConfig& next) {
  std::vector<Diagnostic> diagnostics;
  next.host_names =
      StorageNameAssigner<Host>("hosts", current.hosts, current.host_names, next.hosts, diagnostics)
          .assign_all();
  next.partner_names = StorageNameAssigner<Partner>("partners", current.partners, current.partner_names,
                                                    next.partners, diagnostics)
                           .assign_all();
  return diagnostics.empty() ? find_undeclared_renames(current, next) : diagnostics;
}

void load_name_history(std::string_view json, TradingConfig& trading) {
  const auto stored = boost::json::parse(json).as_object();
  load_section(stored.if_contains("hosts"), trading.hosts, trading.host_names);
  load_section(stored.if_contains("partners"), trading.partners, trading.partner_names);
}

std::string serialize_name_history(const TradingConfig& trading) {
  return boost::json::serialize(
      boost::json::object{{"hosts", boost::json::value_from(trading.host_names.entries)},
                          {"partners", boost::json::value_from(trading.partner_names.entries)}});
}

void merge_name_history(const TradingConfig& current, TradingConfig& earlier) {
  earlier.host_names = current.host_names;
  earlier.partner_names = current.partner_names;
  record_names(earlier.hosts, earlier.host_names);
  record_names(earlier.partners, earlier.partner_names);
}

std::string translate_party_names(std::string_view json, std::string_view name_history,
                                  const TradingConfig& later) {
  TradingConfig document_config;
  load_name_history(name_history, document_config);
  auto document = boost::json::parse(json.empty() ? "{}" : json).as_object();
  translate_section(document, "host", document_config.host_names, later.host_names);
  translate_section(document, "partner", document_config.partner_names, later.partner_names);
  return boost::json::serialize(document);
}

}  // namespace waybill::config
