#pragma once

#include "gateway/engine/state_machine/transitions.hpp"
#include "gateway/engine/trading_index.hpp"
#include "gateway/interfaces/conversation_store.hpp"

// The interface between the Outbox and the transport bindings.
namespace waybill::engine {

struct SendRequest {
  const Conversation& conversation;
  const ResolvedAgreement& resolved;
  // The 1-based attempt number of the job.
  int attempt = 1;
  // Returns true when the transfer must be aborted.
  std::function<bool()> is_cancelled;
};

// Sends a conversation's outbound document, or its MDN, over one transport. May block.
using Sender = std::function<Result<state_machine::SendResult>(const SendRequest&)>;

// Runs a job that needs no transport, and commits its result.
using JobHandler = std::function<void(const Job&, const std::function<bool()>& is_cancelled)>;

// The prefix of Leg::mdn_url for an MDN that is sent by mail. Any other is sent by AS2.
inline constexpr std::string_view mailto_scheme = "mailto:";

// For transports that cannot return a synchronous reply.
inline Status check_not_synchronous(const SendRequest& request) {
  if (!is_synchronous(request.conversation)) return {};
  return fail(Code::configuration, "a synchronous operation cannot go by " +
                                       std::string(to_string(request.resolved.agreement.send->transport)) +
                                       "; make it async, or use as2 or https");
}

struct SenderRegistry {
  std::map<Transport, Sender> document_senders;
  std::map<Transport, Sender> mdn_senders;
  JobHandler edi_handler;
};

}  // namespace waybill::engine
