#include <fmt/core.h>

#include "gateway/engine/state_machine/transitions.hpp"

namespace waybill::engine::state_machine {
namespace {

void record_attempt(Transition& transition, const std::string& kind, const Attempt& attempt,
                    const std::string& detail) {
  transition.record_event(kind, fmt::format("attempt {}, {} ms: {}", attempt.number,
                                            (transition.now - attempt.started_at) / Duration(1), detail));
}

// Schedules the next attempt. Returns false if `failure` is permanent or `max_retry_duration` has elapsed.
bool schedule_retry(Transition& transition, JobKind kind, Leg& leg, const Attempt& attempt,
                    const Error& failure) {
  leg.first_attempt_at = leg.first_attempt_at.value_or(attempt.started_at);
  leg.last_failure = failure;
  const Time retry_deadline = *leg.first_attempt_at + attempt.retry.max_retry_duration;
  const auto event_kind = kind == JobKind::send ? "attempt-failed" : "receipt-attempt-failed";
  if (!failure.retry || transition.now >= retry_deadline) {
    record_attempt(transition, event_kind, attempt, failure.message);
    return false;
  }
  auto due_at = std::min<Time>(
      transition.now + compute_backoff(attempt.retry.initial_delay, attempt.retry.max_delay, attempt.number),
      retry_deadline);
  if (kind == JobKind::send)
    due_at = std::min(due_at, transition.conversation.send_deadline.value_or(due_at));
  const auto format_timer = [&](Time time) {
    return format_time(transition.wall_time + (time - transition.now));
  };
  const auto& failing_since = attempt.destination_failing_since;
  record_attempt(
      transition, event_kind, attempt,
      failure.message + (failing_since ? "; the destination has been failing since " +
                                             format_timer(*failing_since) + ", and is retried oldest first"
                                       : "; next attempt at " + format_timer(due_at)));
  transition.retry_job(kind, attempt.number, due_at);
  return true;
}

Error make_final_error(const Error& failure, const Attempt& attempt) {
  if (!failure.retry) return failure;
  return {failure.code, fmt::format("gave up after {} attempts: {}", attempt.number, failure.message)};
}

bool expects_reply(const Conversation& conversation) {
  return conversation.role == Role::initiator && conversation.operation_type != OperationType::notify;
}

void enter_wait_state(Transition& transition, State state, Time deadline) {
  auto& conversation = transition.conversation;
  if (conversation.state == State::pending) transition.drop_job(JobKind::send);
  conversation.state = state;
  // A synchronous request's deadline was set when it was published.
  if (!is_synchronous(conversation)) conversation.deadline = deadline;
}

void handle_delivered(Transition& transition) {
  const auto& conversation = transition.conversation;
  if (expects_reply(conversation))
    return enter_wait_state(transition, State::awaiting_response,
                            transition.now + conversation.reply_timeout);
  const Error delivery_outcome{Code::ok, "delivered to " + transition.get_partner_name()};
  if (!await_acknowledgment(transition, delivery_outcome)) transition.end_conversation(delivery_outcome);
}

// The private process has already received the outcome, but the audit trail must still record the delivery.
void handle_late_delivery(Transition& transition) {
  auto& conversation = transition.conversation;
  if (conversation.state != State::failed && conversation.state != State::cancelled) return;
  transition.record_event("late-delivery",
                          fmt::format("{} did receive it, though it was reported as {}",
                                      transition.get_partner_name(), to_string(conversation.state)));
  if (expects_reply(conversation)) return;
  // EDI is complete only once it is acknowledged, and a rejection is final.
  if (conversation.edi && (conversation.edi->worst_ack || !conversation.edi->unacknowledged.empty())) return;
  conversation.outcome = Error{Code::ok, "delivered to " + transition.get_partner_name() +
                                             ", after it was reported as: " + conversation.outcome->message};
  conversation.state = State::completed;
}

}  // namespace

void handle_request_published(Transition& transition, const Fields& fields) {
  auto& conversation = transition.conversation;
  const auto first_job_kind = conversation.edi && conversation.edi->is_batched ? JobKind::edi : JobKind::send;
  if (transition.routing.is_queue_congested(get_queue_name(conversation, JobKind::send))) {
    return transition.reject({Code::backlog_full,
                              "the queue for " + transition.get_partner_name() +
                                  " is over its high watermark; publish again later",
                              true});
  }
  const auto& document = conversation.request->document;
  if (conversation.original_id) {
    transition.record_event("resent", "the document of " + conversation.original_id->text() +
                                          " again: " + describe_document(document));
  } else {
    transition.record_event("published", "INITIATOR.REQUEST for " + transition.get_partner_name() + ": " +
                                             describe_document(document));
    transition.publish_to_observers(Suffix::initiator_request, fields, document.content);
  }
  if (is_synchronous(conversation)) conversation.deadline = transition.now + conversation.reply_timeout;
  transition.enqueue_job(first_job_kind);
}

void handle_packaged(Transition& transition, const Leg& leg, const std::vector<Event>& events) {
  // If two attempts package concurrently, both send the message that the first one stored.
  if (transition.conversation.state != State::pending ||
      transition.conversation.get_outbound_leg()->signature_or_framing)
    return;
  transition.conversation.get_outbound_leg() = leg;
  transition.record_events(events);
}

void handle_send_result(Transition& transition, const Attempt& attempt, const SendResult& send_result) {
  auto& conversation = transition.conversation;
  auto& leg = *conversation.get_outbound_leg();
  const bool is_pending = conversation.state == State::pending;
  if (send_result.mdn && !leg.mdn) leg.mdn = send_result.mdn;
  if (send_result.failure) {
    if (!is_pending)
      return record_attempt(transition, "attempt-failed", attempt, send_result.failure->message);
    if (send_result.failure->retry && transition.now >= conversation.send_deadline.value_or(Time::max())) {
      record_attempt(transition, "attempt-failed", attempt, send_result.failure->message);
      return expire_during_transfer(transition);
    }
    if (!schedule_retry(transition, JobKind::send, leg, attempt, *send_result.failure))
      transition.end_conversation(make_final_error(*send_result.failure, attempt));
    return;
  }
  record_attempt(transition, "sent", attempt, send_result.detail);
  transition.record_events(send_result.events);
  if (send_result.reply) {
    handle_inbound_reply(transition, *send_result.reply, {});
  } else if (!send_result.is_mdn_pending) {
    is_pending ? handle_delivered(transition) : handle_late_delivery(transition);
  } else if (is_pending) {
    const auto timeout = expects_reply(conversation)
                             ? std::min(attempt.mdn_timeout, conversation.reply_timeout)
                             : attempt.mdn_timeout;
    enter_wait_state(transition, State::awaiting_mdn, transition.now + timeout);
  }
}

void handle_time_limit_expired(Transition& transition) {
  if (transition.conversation.state != State::pending) return;
  const auto& failure = transition.conversation.get_outbound_leg()->last_failure;
  transition.end_conversation(
      {Code::expired, "not delivered within its timeLimit" +
                          (failure ? "; the last attempt failed: " + failure->message : "")});
}

void expire_during_transfer(Transition& transition) {
  if (transition.conversation.state != State::pending) return;
  transition.end_conversation(
      {Code::expired, "not delivered within its timeLimit; a transfer was in progress and is aborted, so " +
                          transition.get_partner_name() + " may have received it"});
}

void handle_mdn(Transition& transition, const SendResult& send_result) {
  auto& conversation = transition.conversation;
  auto& leg = *conversation.get_outbound_leg();
  if (leg.mdn) return;
  leg.mdn = send_result.mdn;
  transition.record_events(send_result.events);
  const bool is_mdn_expected =
      conversation.state == State::pending || conversation.state == State::awaiting_mdn;
  if (!send_result.failure)
    return is_mdn_expected ? handle_delivered(transition) : handle_late_delivery(transition);
  transition.record_event("receipt", send_result.failure->message);
  if (is_mdn_expected) transition.end_conversation(*send_result.failure);
}

void handle_mdn_send_result(Transition& transition, const Attempt& attempt, const SendResult& send_result) {
  if (!send_result.failure) {
    record_attempt(transition, "receipt-sent", attempt, send_result.detail);
  } else if (schedule_retry(transition, JobKind::receipt, *transition.conversation.get_inbound_leg(), attempt,
                            *send_result.failure)) {
    return;
  } else {
    const auto failure = make_final_error(*send_result.failure, attempt);
    transition.publish_status(Suffix::error,
                              {failure.code, "our receipt was not delivered: " + failure.message});
  }
  transition.drop_job(JobKind::receipt);
}

}  // namespace waybill::engine::state_machine
