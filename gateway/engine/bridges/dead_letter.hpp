#pragma once

#include "gateway/engine/messaging/publisher.hpp"

// Stores the bus messages that a bridge rejects as failed conversations.
namespace waybill::engine {

// A bus message that cannot be published, and has no caller to return the error to.
struct DeadLetter {
  std::string bridge_name;
  // The bus's message id.
  std::string id;
  std::string standard;
  Suffix suffix;
  // Not validated.
  Fields fields;
  Stream body;
  Error error;
  // False if the transport could not read all of the body or of the fields.
  bool is_complete = true;
};

// Records it as a failed conversation, idempotently, with an ERROR and its INITIATOR.RESPONSE or
// RESPONDER.ACK.
Result<PendingPublish> record_dead_letter(Context& context, const DeadLetter& dead_letter);
bool is_dead_letter(const Conversation& conversation);
// The message that record_dead_letter() stored, without its id. Fails if a part of it could not be stored.
Result<DeadLetter> load_dead_letter(Context& context, const Conversation& conversation);

}  // namespace waybill::engine
