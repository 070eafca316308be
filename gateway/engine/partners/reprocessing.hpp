#pragma once

#include "gateway/engine/partners/inbound_service.hpp"

// Runs a partner's rejected input through the inbound checks again, under the current configuration.
namespace waybill::engine {

// The data that reprocess_inbound() needs to rebuild `inbound_message` from its rejected conversation.
Rejection make_rejection(const InboundMessage& inbound_message);
// Whether `conversation` records input that InboundService rejected and stored.
bool is_rejected_inbound(const Conversation& conversation);
void mark_reprocessed(Conversation& conversation, Id rejected_id);
Event make_reprocessing_event(Id rejected_id);
// The source of the input of `rejected`, with the events that describe how it was received. `route` is null.
Result<MessageSource> restore_origin(const Conversation& rejected, ConversationStore& conversation_store);

// Accepts the input under the key that the sender's own retry would have, so only one of them is delivered.
// On failure nothing is stored. `overrides_id_conflict` accepts a document that was rejected because its id
// had been used for other content, which no change of configuration resolves.
Result<CommitResult> reprocess_inbound(Context& context, const InboundService& inbound_service,
                                       const Conversation& rejected, bool overrides_id_conflict);

}  // namespace waybill::engine
