#pragma once

#include "gateway/engine/partners/inbound_service.hpp"
#include "gateway/engine/sender.hpp"

// The EZComm binding: documents over plain HTTPS, with their metadata in the URL query.
namespace waybill::engine {

void receive_ezcomm(Context& context, InboundService& inbound_service, const HttpRequest& request,
                    const std::shared_ptr<ResponseWriter>& response_writer);
// For a conversation of RejectedFormat::https_request, whose HTTP body is `body`.
Result<CommitResult> reprocess_https_request(Context& context, const InboundService& inbound_service,
                                             const Conversation& rejected, const Blob& body);

Result<state_machine::SendResult> send_ezcomm(Context& context, const SendRequest& send_request);

}  // namespace waybill::engine
