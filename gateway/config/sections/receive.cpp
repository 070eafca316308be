#include <algorithm>

#include "gateway/config/remote/remote.hpp"
#include "gateway/config/sections/sections.hpp"

namespace waybill::config {
namespace {

void require_partner_credentials(Reader& reader, const Partner* partner) {
  if (partner == nullptr || partner->credentials || !partner->client_certificates.empty()) return;
  reader.report_error("transport",
                      "partner " + quote(partner->name) + " has no way to prove itself over plain HTTPS",
                      "give it a `login` or `client_certificates`");
}

}  // namespace

SecurityRequirements read_require_key(Reader& reader, StringList defaults) {
  reader.read_string_set("require", defaults, make_choice_validator({"signed", "encrypted"}));
  return {.signature = std::ranges::binary_search(defaults, "signed"),
          .encryption = std::ranges::binary_search(defaults, "encrypted")};
}

SecurityRequirements read_smime_requirements(Reader& reader, const AgreementParties& parties,
                                             StringList defaults) {
  const auto requirements = read_require_key(reader, std::move(defaults));
  if (requirements.signature) {
    require_partner_certificate(reader, "require", parties, KeyUse::signing,
                                "give `require` without `signed`");
  }
  if (requirements.encryption) {
    require_host_key(reader, "require", parties, KeyUse::encryption, "give `require` without `encrypted`");
  }
  return requirements;
}

std::optional<ReceiveSettings> read_receive_settings(Reader& reader, const AgreementParties& parties) {
  ReceiveSettings receive{.required_security = {.signature = false, .encryption = false}};
  if (!read_transport(reader, receive.transport)) return std::nullopt;
  switch (receive.transport) {
    case Transport::as2:
      require_identities(reader, parties, &Party::as2_id, "as2_id");
      receive.required_security = read_smime_requirements(reader, parties, {"encrypted", "signed"});
      reader.read_string_set("receipt_urls", receive.allowed_mdn_urls, make_url_validator({"https", "http"}));
      read_trusted_roots(reader, "trust", receive.endpoint.trusted_certificates);
      break;
    case Transport::ftp:
    case Transport::sftp:
      read_file_receive(reader, receive, parties);
      break;
    case Transport::email:
      read_mail_receive(reader, receive, parties);
      break;
    case Transport::https:
      require_partner_credentials(reader, parties.partner);
      break;
  }
  return receive;
}

}  // namespace waybill::config
