#pragma once

#include "gateway/engine/partners/inbound_service.hpp"
#include "gateway/engine/sender.hpp"

// Entry points of the AS2 binding (RFC 4130).
namespace waybill::engine {

// Handles one POST, which is a message or an asynchronous MDN.
void receive_as2(Context& context, InboundService& inbound_service, const HttpRequest& request,
                 const std::shared_ptr<ResponseWriter>& response_writer);
// For a conversation of RejectedFormat::as2_message, whose HTTP body is `body`.
Result<CommitResult> reprocess_as2_message(Context& context, const InboundService& inbound_service,
                                           const Conversation& rejected, const Blob& body);

Result<state_machine::SendResult> send_as2(Context& context, const SendRequest& send_request);
Result<state_machine::SendResult> send_as2_mdn(Context& context, const SendRequest& send_request);

}  // namespace waybill::engine
