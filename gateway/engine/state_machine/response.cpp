#include <fmt/core.h>

#include "gateway/base/limits.hpp"
#include "gateway/engine/state_machine/transitions.hpp"

namespace waybill::engine::state_machine {
namespace {

// How long a response is kept for a disconnected partner to repeat its request.
constexpr std::chrono::seconds reconnect_grace_period{5};

Error make_unexpected_response_error(const Conversation& conversation) {
  if (conversation.operation_type == OperationType::notify) {
    return {Code::conflict, fmt::format("{} is a notification, and takes no answer; confirming it is enough",
                                        conversation.operation)};
  }
  if (conversation.response)
    return {Code::conflict, "the request has already been answered, with other content"};
  return {Code::too_late, "the answer came too late: " + conversation.outcome->message};
}

}  // namespace

bool handle_response_published(Transition& transition, const Leg& response, const Fields& fields) {
  auto& conversation = transition.conversation;
  if (conversation.role != Role::responder) {
    transition.reject({Code::not_found, "that closure is not one of a RESPONDER.REQUEST"});
    return false;
  }
  if (conversation.response &&
      conversation.response->document.get_content_digest() == response.document.get_content_digest())
    return true;
  check_deadline(transition);
  if (conversation.state != State::awaiting_response || conversation.response) {
    const auto error = make_unexpected_response_error(conversation);
    transition.record_event("answer-refused",
                            error.message + " (" + describe_document(response.document) + ")");
    transition.publish_status(Suffix::responder_ack, error);
    transition.reject(error);
    return false;
  }
  conversation.response = response;
  conversation.state = State::pending;
  transition.record_event("answered", "RESPONDER.RESPONSE: " + describe_document(response.document));
  transition.publish_to_observers(Suffix::responder_response, fields, response.document.content);
  if (is_synchronous(conversation)) {
    // Extends the deadline, so that a timely response does not time out while it is written at 100 KiB/s or
    // more.
    const std::chrono::seconds write_duration(response.document.content.size / (100 * limits::kib));
    conversation.deadline =
        std::max<Time>(*conversation.deadline, transition.now + reconnect_grace_period + write_duration);
  } else {
    conversation.deadline.reset();
    transition.enqueue_job(JobKind::send);
  }
  return false;
}

void handle_response_written(Transition& transition, bool was_written) {
  auto& conversation = transition.conversation;
  if (conversation.state != State::pending) return;
  if (was_written) {
    transition.record_event("sent", "on the partner's open connection");
    transition.end_conversation({Code::ok, "delivered to " + transition.get_partner_name()});
  } else {
    transition.record_event("attempt-failed",
                            "the partner closed its connection before the answer was written");
    conversation.deadline = std::min<Time>(*conversation.deadline, transition.now + reconnect_grace_period);
  }
}

}  // namespace waybill::engine::state_machine
