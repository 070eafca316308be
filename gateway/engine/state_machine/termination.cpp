#include <fmt/core.h>

#include "gateway/engine/state_machine/transitions.hpp"

namespace waybill::engine::state_machine {
namespace {

std::string describe_timeout(const Transition& transition) {
  const auto& conversation = transition.conversation;
  const auto timeout = format_duration(conversation.reply_timeout);
  if (conversation.state == State::awaiting_mdn) {
    return transition.get_partner_name() +
           " took the message, but its asynchronous receipt did not come in time";
  }
  if (conversation.role == Role::responder) {
    if (conversation.response)
      return transition.get_partner_name() + " was no longer connected to take the answer";
    return "no RESPONDER.RESPONSE came within " + timeout;
  }
  const auto& failure = conversation.request->last_failure;
  const bool is_unsent = conversation.state == State::pending && failure;
  return fmt::format("{} did not reply within {}{}", transition.get_partner_name(), timeout,
                     is_unsent ? "; the last attempt failed: " + failure->message : "");
}

}  // namespace

void check_deadline(Transition& transition) {
  const auto& deadline = transition.conversation.deadline;
  if (!deadline || *deadline > transition.now) return;
  const auto& conversation = transition.conversation;
  if (conversation.state != State::awaiting_acknowledgment)
    return transition.end_conversation({Code::no_reply_in_time, describe_timeout(transition)});
  transition.end_conversation(
      {Code::acknowledgment_overdue,
       fmt::format("it was delivered, but {} has not acknowledged {} within {}",
                   transition.get_partner_name(), conversation.edi->unacknowledged.front(),
                   format_duration(conversation.edi->ack_timeout))});
}

void cancel_conversation(Transition& transition) {
  auto& conversation = transition.conversation;
  if (conversation.has_ended()) {
    return transition.reject({Code::conflict, fmt::format("it is {} already, and cannot be cancelled",
                                                          to_string(conversation.state))});
  }
  if (const auto& edi = conversation.edi; edi && edi->kind == EdiKind::file)
    return transition.reject({Code::conflict, "it is being split; cancel the conversations of its sets"});
  if (const auto& edi = conversation.edi; edi && edi->is_batched && edi->parent && !edi->is_reported)
    return transition.reject(
        {Code::conflict, "it is on its way in a batch; cancel that, " + edi->parent->text()});
  transition.effects.withdraw_deliveries = conversation.unconfirmed_count > 0;
  conversation.unconfirmed_count = 0;
  transition.end_conversation(
      {Code::cancelled, fmt::format("cancelled by an admin while {}", to_string(conversation.state))});
}

Result<Conversation> make_resend_conversation(const Conversation& original, Time now) {
  if (!original.has_ended()) {
    return fail(Code::conflict,
                fmt::format("it is still {}; cancel it first, so that it is not delivered twice",
                            to_string(original.state)));
  }
  if (!original.request)
    return fail(Code::conflict,
                "it was refused unread, so there is no document; the partner must send it again");
  Conversation resent{.role = original.role,
                      .standard = original.standard,
                      .host = original.host,
                      .partner = original.partner,
                      .transport = original.transport,
                      .operation = original.operation,
                      .operation_type = original.operation_type,
                      .subject = original.subject,
                      .transaction_id = original.transaction_id,
                      .closure = original.closure,
                      .correlation_id = original.correlation_id,
                      .request = Leg{original.request->document},
                      .created_at = now,
                      .reply_timeout = original.reply_timeout,
                      .is_resend = true,
                      .original_id = original.id};
  if (original.role == Role::between_processes) resent.request->headers = original.request->headers;
  // The partner's connection is closed, or the partner has already received the response.
  if (original.role == Role::responder &&
      (is_synchronous(original) || (original.response && original.state == State::completed))) {
    resent.operation_type = OperationType::notify;
  }
  return resent;
}

}  // namespace waybill::engine::state_machine
