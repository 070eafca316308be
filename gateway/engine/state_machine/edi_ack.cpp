#include <algorithm>

#include "gateway/engine/state_machine/transitions.hpp"

namespace waybill::engine::state_machine {
namespace {

Error get_ack_outcome(const FunctionalAck& ack) {
  return {ack.status == AckStatus::rejected ? Code::edi_rejected : Code::ok, ack.description};
}

}  // namespace

bool await_acknowledgment(Transition& transition, const Error& delivery_outcome) {
  auto& conversation = transition.conversation;
  if (!conversation.edi ||
      (conversation.edi->unacknowledged.empty() && conversation.edi->deferred_acks.empty()))
    return false;
  if (conversation.state == State::pending) transition.drop_job(JobKind::send);
  conversation.state = State::awaiting_acknowledgment;
  conversation.deadline = transition.now + conversation.edi->ack_timeout;
  transition.record_event("delivered", delivery_outcome.message);
  transition.publish_outcome(delivery_outcome);
  publish_deferred_acks(transition);
  return true;
}

void handle_functional_ack(Transition& transition, const FunctionalAck& ack,
                           const std::vector<std::string>& acknowledged_references) {
  auto& edi = *transition.conversation.edi;
  const auto acknowledged_count = std::erase_if(edi.unacknowledged, [&](const std::string& name) {
    return std::ranges::count(acknowledged_references, name) > 0;
  });
  const bool is_worse = !edi.worst_ack || ack.status > edi.worst_ack->status;
  if (acknowledged_count == 0 && !is_worse) {
    if (edi.worst_ack->source_conversation != ack.source_conversation)
      transition.record_event("acknowledged-again", ack.description);
    return;
  }
  if (is_worse) edi.worst_ack = ack;
  transition.record_event("acknowledged",
                          ack.description + ", in conversation " + ack.source_conversation.text());
  edi.deferred_acks.push_back(ack);
  // INITIATOR.RESPONSE must be published first, and only the transport's confirmation may report the
  // delivery.
  if (edi.is_reported) publish_deferred_acks(transition);
}

void publish_deferred_acks(Transition& transition) {
  auto& edi = *transition.conversation.edi;
  if (edi.deferred_acks.empty()) return;
  for (const auto& ack : std::exchange(edi.deferred_acks, {})) {
    if (edi.kind == EdiKind::batch) break;
    const StoredDocument report{ack.report, "application/json"};
    transition.publish_status(Suffix::initiator_ack, get_ack_outcome(ack), &report)
        .fields.add("verdict", std::string(to_string(ack.status)));
  }
  if (edi.unacknowledged.empty()) transition.end_conversation(get_ack_outcome(*edi.worst_ack));
}

}  // namespace waybill::engine::state_machine
