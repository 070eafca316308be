#include "gateway/config/openas2/import.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <set>

#include "gateway/config/openas2/attribute_mapping.hpp"
#include "gateway/config/trading_file.hpp"
#include "gateway/config/validators.hpp"
#include "gateway/config/variables.hpp"

namespace waybill::config::openas2 {
namespace {

namespace json = boost::json;

using NameSet = std::set<std::string, std::less<>>;

std::string get_as2_id(const Fields& party_attributes) {
  return std::string(trim(party_attributes.get("as2_id")));
}

bool has_exactly_one_host(const NameSet& hosts, const Partnership& partnership) {
  return hosts.contains(get_as2_id(partnership.sender)) != hosts.contains(get_as2_id(partnership.receiver));
}

// Returns the AS2 ids of the local hosts. OpenAS2 does not distinguish hosts from partners.
Result<NameSet> find_hosts(const Installation& installation,
                           const std::vector<std::string>& requested_names) {
  NameSet requested_hosts;
  NameSet ids_with_key;
  NameSet polled_ids;
  NameSet unmatched_names(requested_names.begin(), requested_names.end());
  for (const auto& partnership : installation.partnerships) {
    if (partnership.is_polled) polled_ids.insert(get_as2_id(partnership.sender));
    for (const auto& party_attributes : {partnership.sender, partnership.receiver}) {
      const auto entry = installation.keys.find(to_lowercase(party_attributes.get("x509_alias")));
      if (entry != installation.keys.end() && !entry->second.key.empty())
        ids_with_key.insert(get_as2_id(party_attributes));
      for (const auto& name : requested_names) {
        if (name == party_attributes.get("name") || name == get_as2_id(party_attributes))
          requested_hosts.insert(get_as2_id(party_attributes)), unmatched_names.erase(name);
      }
    }
  }
  if (!unmatched_names.empty())
    return make_config_error("no partnership has " + quote(*unmatched_names.begin()), "check --host");
  if (!requested_hosts.empty()) return requested_hosts;
  for (const auto& hosts : {ids_with_key, polled_ids}) {
    if (std::ranges::all_of(installation.partnerships,
                            std::bind_front(has_exactly_one_host, std::cref(hosts))))
      return hosts;
  }
  return make_config_error(
      "neither the private keys nor the pollers tell which side of each partnership is ours",
      "name each <partner> that is us with --host");
}

// Validates `document` with read_trading(), and returns the message of the first diagnostic.
std::optional<std::string> find_validation_error(const json::object& document) {
  const SecretResolver secret_resolver{[](std::string_view) { return std::string("0"); }};
  const auto result = read_trading(json::serialize(document), secret_resolver, {});
  if (result) return std::nullopt;
  return result.error().front().message;
}

class Translator {
 public:
  Translator(const Installation& installation, NameSet hosts)
      : installation_(installation), host_ids_(std::move(hosts)) {}

  ImportResult translate() {
    // Outbound partnerships first, since the first certificate listed is used to sign, or to encrypt to.
    for (const bool is_outbound : {true, false}) {
      for (const auto& partnership : installation_.partnerships) {
        if (host_ids_.contains(get_as2_id(partnership.sender)) == is_outbound)
          add_parties(partnership, is_outbound);
      }
    }
    for (const auto& partnership : installation_.partnerships) add_agreement_settings(partnership);
    for (const auto& partner : installation_.partners) {
      if (!parties_.contains(get_as2_id(partner)))
        add_warning(partner, "left out, as it is in no partnership that is carried over");
    }
    if (iequals(installation_.properties.get("ssl_trust_keystore.enabled"), "true"))
      result_.warnings.emplace_back(
          "ssl_trust_keystore: not carried over; name each server's certificate in `trust`");
    return build_result();
  }

 private:
  struct ImportedParty {
    std::string name;
    bool is_host = false;
    // Contains the certificates and keys inline.
    json::object entry;
    std::vector<std::string> aliases;

    const char* get_section_name() const { return is_host ? "hosts" : "partners"; }
    json::object make_standalone_document(const json::object& candidate) const {
      return {{get_section_name(), json::object{{name, candidate}}}};
    }
  };

  void add_warning(const Partnership& partnership, const std::string& text) {
    result_.warnings.push_back(fmt::format("partnership {}: {}", quote(partnership.name), text));
  }
  void add_warning(const Fields& party_attributes, const std::string& text) {
    result_.warnings.push_back(fmt::format(
        "partner {}: {}", quote(party_attributes.find("name").value_or(get_as2_id(party_attributes))), text));
  }

  std::string allocate_unique_name(std::string_view preferred_name) {
    constexpr std::size_t max_stem_chars = 60;
    std::string stem;
    for (const unsigned char c : to_lowercase(preferred_name.substr(0, max_stem_chars))) {
      if (std::isalnum(c) != 0 || (!stem.empty() && !stem.ends_with('-')))
        stem += std::isalnum(c) != 0 ? static_cast<char>(c) : '-';
    }
    if (stem.ends_with('-')) stem.pop_back();
    if (stem.empty()) stem = "partner";
    auto name = stem;
    for (int number = 2; !used_names_.insert(name).second; ++number)
      name = fmt::format("{}-{}", stem, number);
    return name;
  }

  void add_parties(const Partnership& partnership, bool is_outbound) {
    if (!has_exactly_one_host(host_ids_, partnership)) return;
    for (const auto& party_attributes : {partnership.sender, partnership.receiver}) {
      const auto [found, is_new] = parties_.try_emplace(get_as2_id(party_attributes));
      auto& party = found->second;
      if (is_new) {
        party = {allocate_unique_name(party_attributes.find("name").value_or(get_as2_id(party_attributes))),
                 host_ids_.contains(get_as2_id(party_attributes))};
        for (const auto* key : {"as2_id", "email"}) {
          if (party_attributes.find(key))
            try_set_member(party, party_attributes, key,
                           json::value(escape_variables(trim(party_attributes.get(key)))));
        }
      }
      const auto alias = to_lowercase(party_attributes.get("x509_alias"));
      if (is_outbound && !party.aliases.empty() && party.aliases.front() != alias) {
        add_warning(partnership, fmt::format("{} uses {} with everybody, and not {}", party.name,
                                             quote(party.aliases.front()), quote(alias)));
      }
      add_certificate(party, party_attributes, alias);
      add_certificate(party, party_attributes, to_lowercase(party_attributes.get("x509_alias_fallback")));
    }
  }

  void try_set_member(ImportedParty& party, const Fields& party_attributes, std::string_view key,
                      json::value value) {
    auto candidate = party.entry;
    candidate[key] = std::move(value);
    if (const auto validation_error = find_validation_error(party.make_standalone_document(candidate)))
      return add_warning(party_attributes, "not carried over: " + *validation_error);
    party.entry = std::move(candidate);
  }

  void add_certificate(ImportedParty& party, const Fields& party_attributes, const std::string& alias) {
    if (alias.empty() || std::ranges::count(party.aliases, alias) > 0) return;
    party.aliases.push_back(alias);
    const auto found = installation_.keys.find(alias);
    if (found == installation_.keys.end() || (party.is_host && found->second.key.empty()))
      return add_warning(party_attributes, fmt::format("the key store has no {} {}",
                                                       party.is_host ? "key" : "certificate", quote(alias)));
    const auto* key = party.is_host ? "keys" : "certificates";
    auto list = party.entry.contains(key) ? party.entry.at(key).as_array() : json::array();
    auto& added = list.emplace_back(json::object{{"certificate", found->second.certificate}}).as_object();
    if (party.is_host) added["key"] = found->second.key;
    try_set_member(party, party_attributes, key, std::move(list));
  }

  void add_agreement_settings(const Partnership& partnership) {
    if (!has_exactly_one_host(host_ids_, partnership))
      return add_warning(partnership, "left out, as it is not between us and another");
    if (!iequals(partnership.attributes.find("protocol").value_or("as2"), "as2"))
      return add_warning(partnership, "left out, as its protocol is not as2");
    const bool is_outbound = host_ids_.contains(get_as2_id(partnership.sender));
    const auto& host = parties_.at(get_as2_id(is_outbound ? partnership.sender : partnership.receiver));
    const auto& partner = parties_.at(get_as2_id(is_outbound ? partnership.receiver : partnership.sender));
    auto& agreement = agreements_[{host.name, partner.name}];
    const auto* section = is_outbound ? "send" : "receive";
    if (agreement.contains(section))
      return add_warning(partnership, "left out, as an earlier one has the same two sides");
    const auto validate_settings = [&](const json::value& settings) {
      return find_validation_error(
          {{"hosts", json::object{{host.name, host.entry}}},
           {"partners", json::object{{partner.name, partner.entry}}},
           {"agreements", json::array{json::object{{"partner", partner.name}, {section, settings}}}}});
    };
    const auto settings = is_outbound ? json::value(translate_send_settings(partnership))
                                      : json::value(translate_receive_settings(partnership));
    if (const auto validation_error = validate_settings(settings))
      return add_warning(partnership, "left out: " + *validation_error);
    agreement[section] = settings;
    if (const auto names = list_unmapped_attributes(partnership, is_outbound); !names.empty())
      add_warning(partnership, "not carried over: " + join(names, ", "));
  }

  // An unsupported algorithm is replaced by the default, never by `none`.
  template <typename Algorithm>
  void normalize_algorithm(const Partnership& partnership, Fields& send, const char* key,
                           const char* suffix) {
    const auto configured_name = send.get(key);
    const auto algorithm_validator = make_choice_validator(list_enum_choices<Algorithm>());
    if (const auto name = algorithm_validator(configured_name)
                              ? algorithm_validator(configured_name)
                              : algorithm_validator(configured_name + suffix))
      return send.set(key, *name);
    if (configured_name == "none") return;
    send.erase(key);
    add_warning(partnership, fmt::format("{} {} is not offered, so the default is used; tell the partner",
                                         key, quote(configured_name)));
  }

  json::object translate_send_settings(const Partnership& partnership) {
    auto settings = map_send_attributes(partnership);
    normalize_algorithm<Digest>(partnership, settings, "sign", "");
    normalize_algorithm<Cipher>(partnership, settings, "encrypt", "-cbc");
    if (settings.get("receipt") == "async")
      add_warning(partnership,
                  "asynchronous receipts now come to public.url in waybill.yaml, followed by /as2");
    if (settings.get("url").contains('$'))
      add_warning(partnership, "as2_url has a variable that is not filled in; correct `url`");
    json::object send;
    for (const auto& [key, value] : settings) send[key] = escape_variables(value);
    if (send.contains("signed_receipt")) send["signed_receipt"] = false;
    add_client_certificate(partnership, send);
    return send;
  }

  void add_client_certificate(const Partnership& partnership, json::object& send) {
    const auto file = get_attribute_or_property(installation_, partnership, "https_client_keystore");
    if (file.empty()) return;
    const auto store = read_key_store(
        installation_.home / file,
        get_attribute_or_property(installation_, partnership, "https_client_keystore_password"));
    const auto requested_alias =
        to_lowercase(get_attribute_or_property(installation_, partnership, "https_client_cert_alias"));
    for (const auto& [alias, pair] : store.value_or(KeyStore())) {
      if (pair.key.empty() || (!requested_alias.empty() && alias != requested_alias)) continue;
      send["client_certificate"] = json::object{{"certificate", pair.certificate}, {"key", pair.key}};
      return;
    }
    add_warning(partnership, "the TLS client certificate is not carried over: " +
                                 (store ? "its store has no such key" : store.error().message));
  }

  json::array translate_receive_settings(const Partnership& partnership) {
    if (!iequals(get_attribute_or_property(installation_, partnership, "reject_unsigned_messages"), "true"))
      add_warning(partnership,
                  "unsigned messages were taken, and are now refused; to take them, say `require: []`");
    json::array required{"signed"};
    if (!iequals(partnership.attributes.find("encrypt").value_or("none"), "none"))
      required.emplace_back("encrypted");
    return {json::object{{"transport", "as2"}, {"require", std::move(required)}}};
  }

  // Moves each inline certificate and key to its own file.
  void move_to_files(json::value& value, const std::string& owner) {
    if (auto* list = value.if_array()) {
      for (auto& item : *list) move_to_files(item, owner);
    }
    auto* object = value.if_object();
    if (object == nullptr) return;
    if (!object->contains("certificate")) {
      for (auto& member : *object) move_to_files(member.value(), owner);
      return;
    }
    const auto stem = used_file_stems_.insert(owner).second ? owner : allocate_unique_name(owner);
    for (auto& member : *object) {
      const bool is_key = member.key() == "key";
      const auto name = stem + (is_key ? ".key" : ".crt");
      result_.files.push_back(
          {name, std::string(member.value().as_string()), is_key ? private_file_mode : public_file_mode});
      member.value() = name;
    }
  }

  ImportResult build_result() {
    json::object document{{"hosts", json::object()}, {"partners", json::object()}};
    for (const auto& [id, party] : parties_) {
      move_to_files(document[party.get_section_name()].as_object()[party.name] = party.entry, party.name);
      if (party.is_host) result_.hosts.push_back(party.name);
    }
    json::array agreements_json;
    for (const auto& [party_names, settings] : agreements_) {
      if (settings.empty()) continue;
      json::object agreement{{"host", party_names.first}, {"partner", party_names.second}};
      agreement.insert(settings.begin(), settings.end());
      move_to_files(agreements_json.emplace_back(std::move(agreement)), party_names.second);
    }
    result_.partner_count = parties_.size() - result_.hosts.size();
    result_.agreement_count = agreements_json.size();
    document["agreements"] = std::move(agreements_json);
    std::string yaml = "# Imported from OpenAS2.\n";
    for (const auto& text : result_.warnings) yaml += "# - " + escape_unprintable(text) + '\n';
    result_.files.insert(
        result_.files.begin(),
        {"trading.yaml", yaml + format_trading_yaml(json::serialize(document)), private_file_mode});
    return std::move(result_);
  }

  const Installation& installation_;
  const NameSet host_ids_;
  NameSet used_names_;
  NameSet used_file_stems_;
  // Keyed by AS2 id.
  std::map<std::string, ImportedParty> parties_;
  std::map<std::pair<std::string, std::string>, json::object> agreements_;
  ImportResult result_;
};

}  // namespace
}  // namespace waybill::config::openas2

namespace waybill::config {

Result<ImportResult> import_openas2(const ImportOptions& options) {
  const auto installation = WB_TRY(openas2::read_installation(options));
  auto hosts = WB_TRY(openas2::find_hosts(installation, options.hosts));
  return openas2::Translator(installation, std::move(hosts)).translate();
}

}  // namespace waybill::config
