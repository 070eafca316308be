#include "gateway/cli/demo/demo_gateway.hpp"

#include <fmt/core.h>

#include "gateway/cli/commands/trading.hpp"
#include "gateway/client/file.hpp"
#include "gateway/config/scaffold.hpp"
#include "gateway/config/settings_file.hpp"

namespace waybill::cli {
namespace {

constexpr const char* demo_trading_template = R"(hosts:
  {us}:
    as2_id: {our_id}
    x12: {{qualifier: ZZ, id: {our_id}}}
    keys: [{{certificate: {us}.crt, key: {us}.key}}]
partners:
  {them}:
    as2_id: {their_id}
    x12: {{qualifier: ZZ, id: {their_id}}}
    certificates: [{{certificate: ../{them}/{them}.crt}}]
{stray_partner}agreements:
  - host: {us}
    partner: {them}
    send: &send {{transport: as2, url: "{their_url}/as2", trust: ../{them}/tls.crt}}
    receive: &receive [{{transport: as2, require: [signed, encrypted]}}]
    operations: {{Orders/1.0/Quote: {{type: sync}}}}
  - {{host: {us}, partner: {them}, standard: EDI-X12, send: *send, receive: *receive}}
{stray_agreement})";

constexpr const char* untrusted_partner_template = R"(  {0}:
    as2_id: {0}
    certificates: [{{certificate: ../{1}/{1}.crt, until: {2}}}]
)";

constexpr const char* untrusted_agreement_template = R"(  - partner: {}
    send: {{transport: as2, url: "{}/as2", retry: {{first: 400ms, give_up_after: 1s}}}}
)";

}  // namespace

Status DemoGateway::start(const std::filesystem::path& parent_directory, const std::string& nats_url) {
  directory = parent_directory / name;
  WB_TRY(config::create_scaffold(directory, {"BC-" + as2_id, name, as2_id, 0, 0}));
  if (!nats_url.empty()) {
    const auto file = WB_TRY(client::File::open(directory / "waybill.yaml", O_WRONLY | O_APPEND));
    WB_TRY(file->write(fmt::format("bridges: [{{kind: nats, url: \"{}\"}}]\n", nats_url)));
  }
  settings = WB_TRY(to_result(config::load_settings(directory / "waybill.yaml")));
  // So that a rejected message is parked while the user watches.
  settings.messaging.max_attempts = 2;
  node = WB_TRY(Node::start(settings));
  gateway = WB_TRY(client::Gateway::at({node->get_private_url(), settings.admin_token}));
  return {};
}

Status DemoGateway::write_file(const std::string& file_name, std::string_view content) const {
  return WB_TRY(client::File::open(directory / file_name, O_WRONLY | O_CREAT | O_TRUNC))->write(content);
}

Status DemoGateway::configure_partner(const DemoGateway& peer, const std::string& untrusted_name) const {
  const auto peer_url = peer.node->get_public_url();
  const auto expiry_date = format_date(get_wall_time() + std::chrono::days(12));
  const auto untrusted_partner = untrusted_name.empty() ? ""
                                                        : fmt::format(untrusted_partner_template,
                                                                      untrusted_name, peer.name, expiry_date);
  const auto untrusted_agreement =
      untrusted_name.empty() ? "" : fmt::format(untrusted_agreement_template, untrusted_name, peer_url);
  WB_TRY(write_file("trading.yaml",
                    fmt::format(demo_trading_template, fmt::arg("us", name), fmt::arg("our_id", as2_id),
                                fmt::arg("them", peer.name), fmt::arg("their_id", peer.as2_id),
                                fmt::arg("their_url", peer_url), fmt::arg("stray_partner", untrusted_partner),
                                fmt::arg("stray_agreement", untrusted_agreement))));
  const auto call = WB_TRY(make_apply_trading_call(directory / "trading.yaml"));
  WB_TRY(gateway.call(call));
  return {};
}

std::string DemoGateway::make_subject(Suffix suffix, std::string_view standard) const {
  return Installation(settings.prefix, settings.installation).subject(standard, suffix);
}

}  // namespace waybill::cli
