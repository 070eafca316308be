#pragma once

#include <mutex>

#include "gateway/model/trading_config.hpp"
#include "protocols/smime/unpack.hpp"
#include "protocols/xml/schema.hpp"

namespace waybill::engine {

class TradingIndex;

// An agreement with its two parties. Shares ownership of its configuration revision.
struct ResolvedAgreement {
  std::shared_ptr<const TradingIndex> trading_index;
  const Host& host;
  const Partner& partner;
  const Agreement& agreement;

  Result<const Operation*> find_operation(std::string_view name) const;
  const ReceiveSettings* find_receive_settings(Transport transport) const;
  // The weakest requirements among the pair's agreements that receive by `transport`. InboundService then
  // checks each document against its own agreement.
  SecurityRequirements get_min_requirements(Transport transport) const;

  // The host key for signing, and the partner certificate for encryption, that are active at `now`.
  Result<cms::Identity> get_signing_identity(Time now) const;
  Result<cms::Certificate> get_encryption_certificate(Time now) const;
  Result<cms::Identity> find_identity(const cms::Certificate& host_certificate) const;
  Result<smime::UnpackingKeys> get_unpacking_keys() const;
};

// The requirements common to `minimum` and to all `receive` entries of `agreement` with `transport`.
SecurityRequirements get_min_agreement_requirements(const Agreement& agreement, Transport transport,
                                                    SecurityRequirements minimum = {});

// One immutable revision of the trading configuration, indexed. Keys and schemas are parsed on first use.
// Thread-safe; must be owned by a shared_ptr.
class TradingIndex : public std::enable_shared_from_this<TradingIndex> {
 public:
  explicit TradingIndex(TradingConfig trading);

  const TradingConfig& get_config() const { return config_; }
  // `host` may be empty if only one host is configured.
  Result<ResolvedAgreement> resolve_agreement(std::string_view host, std::string_view partner,
                                              std::string_view standard) const;
  // Like resolve_agreement(), for the storage names in a conversation or a queue name.
  Result<ResolvedAgreement> resolve_stored_agreement(std::string_view host, std::string_view partner,
                                                     std::string_view standard) const;
  // For a filter on stored state. `name` may also be that of a removed party, or a former name.
  std::string get_host_storage_name(std::string_view name) const;
  std::string get_partner_storage_name(std::string_view name) const;
  std::vector<ResolvedAgreement> list_agreements(const Partner& partner) const;
  bool has_several_agreements(const Partner& partner) const { return agreements_.count(partner.name) > 1; }

  const Partner* find_partner_by_as2_id(std::string_view id) const;
  const Partner* find_partner_by_user(std::string_view user) const;
  const Partner* find_partner_by_client_certificate(const std::string& der, Time now) const;

  Result<cms::Certificate> get_certificate(const std::string& pem) const;
  Result<cms::Identity> get_identity(const KeyPair& key_pair) const;
  Result<xml::Schema> get_schema(const std::string& xsd) const;

 private:
  using PartnerIndex = std::map<std::string, const Partner*, std::less<>>;

  // Keyed by the address of the source text within `config_`.
  template <typename T>
  using Cache = std::map<const void*, Result<T>>;
  template <typename T, typename Parse>
  Result<T> get_or_parse(Cache<T>& cache, const void* source, Parse parse) const;

  const TradingConfig config_;
  std::multimap<std::string, const Agreement*, std::less<>> agreements_;
  PartnerIndex by_as2_id_;
  PartnerIndex by_user_;
  std::map<std::string, std::pair<const Partner*, Time>> by_client_certificate_;
  mutable std::mutex mutex_;
  mutable Cache<cms::Certificate> certificates_;
  mutable Cache<cms::Identity> identities_;
  mutable Cache<xml::Schema> schemas_;
};

}  // namespace waybill::engine
