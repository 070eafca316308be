#pragma once

#include "gateway/engine/state_machine/transition.hpp"
#include "gateway/interfaces/listeners.hpp"

// The event handlers of the conversation state machine.
namespace waybill::engine::state_machine {

// The result of one send attempt by a transport.
struct SendResult {
  std::optional<Error> failure;
  // On success: the destination and its response.
  std::string detail;
  // The partner has received the message, and its MDN follows asynchronously.
  bool is_mdn_pending = false;
  std::optional<StoredMdn> mdn;
  std::optional<Leg> reply;
  std::vector<Event> events;
  std::vector<Blob> blobs;
};

struct Attempt {
  int number = 1;
  Time started_at;
  RetryPolicy retry;
  Duration mdn_timeout{};
  // Set while its destination backs off, which then decides the time of the next attempt.
  std::optional<Time> destination_failing_since;
};

// outbound.cpp: sending a request or a response to the partner.
void handle_request_published(Transition& transition, const Fields& fields);
void handle_packaged(Transition& transition, const Leg& leg, const std::vector<Event>& events);
void handle_send_result(Transition& transition, const Attempt& attempt, const SendResult& send_result);
void handle_time_limit_expired(Transition& transition);
// Like handle_time_limit_expired(), with a transfer in progress whose result is unknown.
void expire_during_transfer(Transition& transition);
void handle_mdn(Transition& transition, const SendResult& send_result);
void handle_mdn_send_result(Transition& transition, const Attempt& attempt, const SendResult& send_result);

// inbound.cpp: messages received from a partner.
void handle_inbound_request(Transition& transition, const std::vector<StoredDocument>& attachments,
                            const std::vector<Event>& events);
// Queues the job that splits the file, due at `split_at`.
void handle_inbound_edi_file(Transition& transition, const std::vector<Event>& events, Time split_at);
void handle_repeated_request(Transition& transition, const std::string& detail, bool async_mdn_requested);
void handle_inbound_rejection(Transition& transition, const Error& error, const std::vector<Event>& events);
void handle_inbound_reply(Transition& transition, const Leg& reply, const std::vector<Event>& events);

// response.cpp: a private process's response to a partner's request. handle_response_published() returns true
// if the same response was already published.
bool handle_response_published(Transition& transition, const Leg& response, const Fields& fields);
void handle_response_written(Transition& transition, bool was_written);

// delivery.cpp: delivery of messages to listeners.
void handle_message_published(Transition& transition, std::optional<Duration> time_limit);
void handle_delivery_updates(Transition& transition, std::span<const DeliveryUpdate> updates);
// Makes the conversation wait until the listeners have confirmed `message`.
void track_confirmations(Transition& transition, Message& message, std::optional<Duration> time_limit);

// edi_ack.cpp: the partner's acknowledgments of outbound EDI. If one is expected, await_acknowledgment()
// publishes `delivery_outcome`, keeps the conversation open and returns true.
bool await_acknowledgment(Transition& transition, const Error& delivery_outcome);
// `acknowledged_references` names the groups or interchanges that `ack` covers.
void handle_functional_ack(Transition& transition, const FunctionalAck& ack,
                           const std::vector<std::string>& acknowledged_references);
void publish_deferred_acks(Transition& transition);

// termination.cpp: deadlines, cancellation and resending.
void check_deadline(Transition& transition);
void cancel_conversation(Transition& transition);
// Creates a conversation that resends the request of the ended conversation `original`.
Result<Conversation> make_resend_conversation(const Conversation& original, Time now);

}  // namespace waybill::engine::state_machine
