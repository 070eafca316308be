#pragma once

#include "gateway/engine/polling/poll_cycle.hpp"
#include "gateway/engine/sender.hpp"

// The mail binding: documents as plain mail or as AS1 (RFC 3335).
namespace waybill::engine {

Result<state_machine::SendResult> send_mail(Context& context, RemoteClientFactory& client_factory,
                                            const SendRequest& send_request);
Result<state_machine::SendResult> send_mail_mdn(Context& context, RemoteClientFactory& client_factory,
                                                const SendRequest& send_request);
// The send settings of the first of the pair's agreements that sends by mail; null if none does.
const SendSettings* find_mail_send_settings(const ResolvedAgreement& route);

std::unique_ptr<SourcePoller> make_mailbox_poller();

enum class MailOutcome { accepted, rejected, deferred };
// Processes and commits one mail from the polled mailbox. An error is a server error, and may be transient.
Result<MailOutcome> receive_mail(const PollCycle& poll_cycle, const std::string& id, const Blob& mail);
// For a conversation of RejectedFormat::mail, whose document is `mail`.
Result<CommitResult> reprocess_mail(Context& context, const InboundService& inbound_service,
                                    const Conversation& rejected, const Blob& mail);

}  // namespace waybill::engine
