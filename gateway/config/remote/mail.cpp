#include <algorithm>

#include "gateway/base/limits.hpp"
#include "gateway/config/remote/remote.hpp"
#include "gateway/config/remote/remote_endpoint.hpp"

namespace waybill::config {
namespace {

MailSettings read_mail_server(Reader& reader, Endpoint& endpoint, const StringList& schemes,
                              const AgreementParties& parties) {
  require_identities(reader, parties, &Party::email, "email");
  MailSettings settings{read_tls_server(reader, endpoint, schemes, "bearer_token")};
  if (reader.read_secret("bearer_token", endpoint.bearer_token)) {
    reader.require_key("user", "give the account that the token is for");
    if (reader.has_key("password"))
      reader.report_error("password", "the login is by token", "keep one of the two");
  }
  return settings;
}

}  // namespace

void read_mail_send(Reader& reader, SendSettings& send, const AgreementParties& parties) {
  send.mail =
      std::make_shared<MailSettings>(read_mail_server(reader, send.endpoint, {"smtp", "smtps"}, parties));
  read_smime_options(reader, send, parties);
  send.smime.base64 = true;
}

void read_mail_receive(Reader& reader, ReceiveSettings& receive, const AgreementParties& parties) {
  auto settings = read_mail_server(reader, receive.endpoint, {"imap", "imaps", "pop3", "pop3s"}, parties);
  if (!reader.has_key("bearer_token")) reader.require_key("user", "give the mailbox's `user` and `password`");
  const auto mailbox_validator = make_ascii_validator(limits::max_name_chars);
  read_poll_settings(reader, receive, settings.post_process, settings.move_to, mailbox_validator);
  if (!receive.endpoint.url.starts_with("pop3")) {
    reader.read_string("set_aside", settings.rejected_mailbox, mailbox_validator);
  } else if (settings.post_process == PostProcessAction::move) {
    reader.report_error("after", "POP3 has no directories", "use leave or delete, or poll by IMAP");
  }
  receive.required_security = read_smime_requirements(reader, parties, {"signed"});
  receive.mail = std::make_shared<MailSettings>(std::move(settings));
}

void resolve_mail_mdn_mode(Reader& reader, Agreement& agreement, const AgreementParties& parties) {
  if (!agreement.send || agreement.send->transport != Transport::email) return;
  auto& send = *agreement.send;
  const bool polls_mailbox = std::ranges::find(agreement.receive, Transport::email,
                                               &ReceiveSettings::transport) != agreement.receive.end();
  if (send.mdn_mode == MdnMode::async && !polls_mailbox) {
    reader.report_error("send", "a receipt comes by mail, and this agreement polls no mailbox",
                        "add one to `receive`, or say `receipt: none`");
  }
  if (send.mdn_mode != MdnMode::sync) return;
  const bool can_verify_mdn = parties.partner != nullptr && !parties.partner->certificates.empty();
  const bool requests_mdn = polls_mailbox && send.smime.sign && (can_verify_mdn || !send.request_signed_mdn);
  send.mdn_mode = requests_mdn ? MdnMode::async : MdnMode::none;
}

}  // namespace waybill::config
