#include <fmt/core.h>

#include <algorithm>

#include "gateway/engine/state_machine/transitions.hpp"
#include "gateway/model/field_names.hpp"

namespace waybill::engine::state_machine {
namespace {

using DeliveryOutcome = DeliveryUpdate::Outcome;

std::string get_message_name(const Transition& transition, const DeliveryUpdate& update) {
  const auto address = transition.policy.installation.parse(update.subject);
  return address ? std::string(to_string(address->suffix)) : update.subject;
}

void record_delivery_update(Transition& transition, const DeliveryUpdate& update) {
  const auto message_label = get_message_name(transition, update);
  const auto recipient =
      update.worker.empty() ? update.listener : fmt::format("{} (worker {})", update.listener, update.worker);
  const auto description = fmt::format("{} to {}, delivery {}", message_label, recipient, update.id.attempt);
  if (update.outcome == DeliveryOutcome::confirmed) transition.record_event("confirmed", description);
  if (update.outcome == DeliveryOutcome::rejected)
    transition.record_event("rejected", description + ": " + update.reason);
  if (update.outcome == DeliveryOutcome::replayed)
    transition.record_event("replayed", message_label + " to " + recipient);
  if (update.outcome == DeliveryOutcome::discarded)
    transition.record_event("given-up", recipient + " gave up " + message_label);
  if (update.outcome == DeliveryOutcome::expired)
    transition.record_event("expired", message_label + " to " + recipient);
  if (update.outcome != DeliveryOutcome::parked) return;
  transition.record_event("parked", description + ": " + update.reason);
  // An ERROR about a parked ERROR would be parked too, in an endless loop.
  if (message_label == to_string(Suffix::error)) return;
  const Error parked_error{
      Code::parked, fmt::format("{} is parked for {} after {} deliveries: {}", message_label, update.listener,
                                update.id.attempt, update.reason)};
  transition.publish_status(Suffix::error, parked_error).fields.add(field::listener, update.listener);
}

}  // namespace

void track_confirmations(Transition& transition, Message& message, std::optional<Duration> time_limit) {
  if (!time_limit) time_limit = transition.policy.messaging.time_limit;
  message.is_tracked = true;
  if (time_limit) message.expires_at = transition.now + *time_limit;
  const int min_delivery_count = message.routing_mode == Message::RoutingMode::retain_if_unmatched ? 1 : 0;
  transition.conversation.unconfirmed_count +=
      std::max(transition.routing.count_subscribers(message.subject).certified_count, min_delivery_count);
}

void handle_message_published(Transition& transition, std::optional<Duration> time_limit) {
  auto& conversation = transition.conversation;
  const auto subscribers = transition.routing.count_subscribers(conversation.subject);
  if (subscribers.certified_count + subscribers.reliable_count == 0) {
    return transition.reject(
        {Code::no_listener,
         fmt::format("no listener matches the subject {}; check its spelling, or register a listener first",
                     conversation.subject)});
  }
  if (!subscribers.congested_listener.empty()) {
    return transition.reject({Code::backlog_full,
                              fmt::format("the backlog of {} is over its high watermark; publish again later",
                                          subscribers.congested_listener),
                              true});
  }
  const auto& request = *conversation.request;
  Message message{.subject = conversation.subject,
                  .fields = request.headers,
                  .payload = request.document.content,
                  .routing_mode = Message::RoutingMode::current_listeners};
  message.fields.set(field::transaction, conversation.transaction_id);
  message.fields.set(field::conversation, conversation.id.text());
  if (conversation.original_id) {
    message.fields.set_all({{field::resend, "true"}, {field::resend_of, conversation.original_id->text()}});
    transition.record_event("resent", "the message of " + conversation.original_id->text() + " again");
  } else {
    transition.record_event("published", describe_document(request.document));
  }
  track_confirmations(transition, message, time_limit);
  transition.effects.messages.push_back(std::move(message));
  conversation.state = State::awaiting_confirmation;
  if (conversation.unconfirmed_count == 0)
    transition.end_conversation({Code::ok, "handed to reliable listeners, who do not confirm"});
}

void handle_delivery_updates(Transition& transition, std::span<const DeliveryUpdate> updates) {
  auto& conversation = transition.conversation;
  std::vector<std::string> overdue_listeners;
  for (const auto& update : updates) {
    record_delivery_update(transition, update);
    const bool is_final = update.outcome == DeliveryOutcome::confirmed ||
                          update.outcome == DeliveryOutcome::expired ||
                          update.outcome == DeliveryOutcome::discarded;
    if (!update.is_tracked || !is_final) continue;
    --conversation.unconfirmed_count;
    if (update.outcome == DeliveryOutcome::expired)
      overdue_listeners.push_back(update.kind == ListenerKind::unclaimed ? "any listener (none matched it)"
                                                                         : update.listener);
    if (update.outcome != DeliveryOutcome::confirmed) continue;
    ++conversation.confirmed_count;
    transition.publish_advisory("confirmed", {{field::listener, update.listener}});
  }
  if (!overdue_listeners.empty()) {
    std::ranges::sort(overdue_listeners);
    overdue_listeners.erase(std::ranges::unique(overdue_listeners).begin(), overdue_listeners.end());
    const Error expired_error{Code::expired,
                              "not confirmed within its time limit by " + join(overdue_listeners, ", ")};
    if (conversation.has_ended() || conversation.response) {
      transition.publish_status(Suffix::error, expired_error);
    } else {
      transition.end_conversation(expired_error);
    }
  } else if (conversation.state == State::awaiting_confirmation && conversation.unconfirmed_count == 0) {
    transition.end_conversation(conversation.confirmed_count > 0
                                    ? Error{Code::ok, "confirmed"}
                                    : Error{Code::given_up, "given up, unconfirmed, by its listeners"});
  }
}

}  // namespace waybill::engine::state_machine
