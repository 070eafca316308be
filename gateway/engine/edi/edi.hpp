#pragma once

#include "gateway/engine/edi/standard.hpp"
#include "gateway/engine/messaging/publisher.hpp"
#include "gateway/engine/partners/inbound_service.hpp"
#include "gateway/engine/sender.hpp"

// The entry points of X12 and EDIFACT processing, shared by all transports.
namespace waybill::engine {

// Selects, among the pair's agreements that receive by the message's transport, the one for its document
// type.
Result<ResolvedAgreement> select_agreement_by_content(const InboundMessage& inbound_message);

// The first transition of a conversation whose other members are already set.
using InitialTransition = std::function<void(Transition&)>;

// Validates what a private process published, and fills in `conversation` from `content`.
Result<InitialTransition> begin_edi_request(Context& context, const ResolvedAgreement& route,
                                            Conversation& conversation, const Blob& content,
                                            const Fields& fields);
// The same for a partner's file. Fails only if the errors cannot be reported in an acknowledgment.
Result<InitialTransition> begin_edi_file(const ResolvedAgreement& route, Conversation& conversation,
                                         const Blob& content, const std::vector<Event>& events);
// Splits a small file before the response to its sender. If that fails, or the file is large, its job splits
// it.
void split_if_small(Context& context, const Conversation& file);
// Publisher::resend() for a conversation with EDI state. The request is sent once, for any combination of
// resends of the request, its batch and their earlier resends.
Result<PublishResult> resend_edi(Context& context, const Conversation& original, bool at_most_once);

// Runs jobs of JobKind::edi, and records their outcome.
JobHandler make_edi_job_handler(Context& context);
// Returns the conversation to pass to a Sender: to a transport, an interchange is a plain document.
// Unenveloped sets are enveloped here, in their send job, so that they keep their order in the partner's
// queue.
Result<Conversation> prepare_edi_send(Context& context, const Conversation& conversation);

}  // namespace waybill::engine
