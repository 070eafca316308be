#pragma once

#include "gateway/cli/node.hpp"
#include "gateway/client/gateway.hpp"
#include "gateway/model/trading_config.hpp"

namespace waybill::cli {

inline constexpr Duration demo_timeout = std::chrono::minutes(1);

// One of the demo's two gateways. Owns the running node and a client for its private API.
struct DemoGateway {
  std::string name;
  std::string as2_id;
  std::filesystem::path directory;
  NodeSettings settings;
  std::unique_ptr<Node> node;
  client::Gateway gateway;

  // Adds a NATS bridge unless `nats_url` is empty.
  Status start(const std::filesystem::path& parent_directory, const std::string& nats_url);
  Status write_file(const std::string& file_name, std::string_view content) const;
  // A non-empty `untrusted_name` adds a second partner whose sends fail: it has the URL of `peer`, but does
  // not trust its TLS certificate.
  Status configure_partner(const DemoGateway& peer, const std::string& untrusted_name = "") const;
  std::string make_subject(Suffix suffix, std::string_view standard = any_document_standard) const;
};

}  // namespace waybill::cli
