#pragma once

#include "gateway/cli/commands/api_client.hpp"

// Looking up, waiting for and printing conversations.
namespace waybill::cli {

// Returns the id of the conversation with this id, or of the only one with this transactionID.
Result<std::string> resolve_conversation_id(const client::Gateway& gateway,
                                            const std::string& id_or_transaction);
bool has_ended(const json::object& conversation);
// Returns the conversation once it has ended, or its state at `deadline`. Retries across a gateway restart.
Result<json::object> wait_for_conversation_end(const client::Gateway& gateway, const std::string& id,
                                               Time deadline);
// "completed", or "failed: 640 negative receipt"
std::string format_outcome(const json::object& conversation);
void print_timeline(const json::object& conversation);

}  // namespace waybill::cli
