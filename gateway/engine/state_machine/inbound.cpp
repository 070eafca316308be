#include <fmt/core.h>

#include "gateway/engine/state_machine/transitions.hpp"
#include "gateway/model/field_names.hpp"

namespace waybill::engine::state_machine {
namespace {

void enqueue_mdn(Transition& transition) {
  const auto& leg = transition.conversation.get_inbound_leg();
  if (leg && !leg->mdn_url.empty()) transition.enqueue_job(JobKind::receipt);
}

}  // namespace

void handle_inbound_request(Transition& transition, const std::vector<StoredDocument>& attachments,
                            const std::vector<Event>& events) {
  auto& conversation = transition.conversation;
  transition.record_events(events);
  if (conversation.is_duplicate)
    transition.record_event("duplicate", transition.get_partner_name() +
                                             " sent the same content shortly before, under another id");
  for (const auto& attachment : attachments) {
    auto& message = transition.publish(Suffix::responder_request, &attachment);
    if (attachments.size() > 1) {
      message.fields.add(field::attachment, std::to_string(&attachment - attachments.data() + 1));
      message.fields.add(field::attachments, std::to_string(attachments.size()));
    }
    track_confirmations(transition, message, std::nullopt);
  }
  const bool is_notification = conversation.operation_type == OperationType::notify;
  conversation.state = is_notification ? State::awaiting_confirmation : State::awaiting_response;
  if (!is_notification) conversation.deadline = transition.now + conversation.reply_timeout;
  enqueue_mdn(transition);
}

void handle_inbound_edi_file(Transition& transition, const std::vector<Event>& events, Time split_at) {
  transition.record_events(events);
  transition.record_event("stored", describe_document(transition.conversation.request->document));
  transition.enqueue_job(JobKind::edi);
  transition.effects.jobs.back().due_at = split_at;
  enqueue_mdn(transition);
}

void handle_repeated_request(Transition& transition, const std::string& detail, bool async_mdn_requested) {
  transition.record_event("repeated", detail);
  if (async_mdn_requested) enqueue_mdn(transition);
}

void handle_inbound_rejection(Transition& transition, const Error& error, const std::vector<Event>& events) {
  transition.conversation.state = State::awaiting_confirmation;
  transition.record_events(events);
  transition.end_conversation(error);
  enqueue_mdn(transition);
}

void handle_inbound_reply(Transition& transition, const Leg& reply, const std::vector<Event>& events) {
  auto& conversation = transition.conversation;
  const auto& existing_response = conversation.response;
  if (existing_response && existing_response->message_id == reply.message_id &&
      existing_response->document.get_content_digest() == reply.document.get_content_digest()) {
    return handle_repeated_request(transition, "the reply came again", !reply.mdn_url.empty());
  }
  if (conversation.operation_type == OperationType::notify) {
    return transition.reject({Code::conflict, fmt::format("{} is a notification, and takes no reply",
                                                          conversation.transaction_id)});
  }
  check_deadline(transition);
  if (conversation.has_ended()) {
    const auto reason =
        fmt::format("the reply to {} came too late: {}", conversation.transaction_id,
                    existing_response ? "it has been answered" : conversation.outcome->message);
    transition.record_event("late-reply", reason + " (" + describe_document(reply.document) + ")");
    return transition.reject({Code::too_late, reason});
  }
  conversation.response = reply;
  transition.record_events(events);
  transition.record_event("reply", describe_document(reply.document));
  transition.end_conversation(
      reply.decline_reason.value_or(Error{Code::ok, "answered by " + transition.get_partner_name()}));
  enqueue_mdn(transition);
}

}  // namespace waybill::engine::state_machine
