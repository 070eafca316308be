#include "gateway/engine/mail/bounces.hpp"

namespace waybill::engine::state_machine {

void handle_bounce(Transition& transition, const mail::Bounce& bounce) {
  auto& conversation = transition.conversation;
  const bool is_failure = bounce.outcome == mail::Bounce::Outcome::failed;
  transition.record_event(is_failure ? "bounced" : "delivery-report", bounce.reason);
  // A bounce is unsigned, so the partner's MDN or response takes precedence.
  const bool is_delivery_confirmed =
      conversation.get_outbound_leg()->mdn || (conversation.role == Role::initiator && conversation.response);
  if (!is_failure || is_delivery_confirmed) return;
  const Error failure{Code::bounced,
                      "the mail to " + transition.get_partner_name() + " bounced: " + bounce.reason};
  if (!conversation.has_ended()) return transition.end_conversation(failure);
  if (conversation.state != State::completed) return;
  // The private process has already received its one response, so the failure is published as an ERROR.
  conversation.state = State::failed;
  conversation.outcome = failure;
  transition.publish_status(Suffix::error, failure);
}

}  // namespace waybill::engine::state_machine
