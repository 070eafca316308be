#pragma once

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "gateway/engine/state_machine/transitions.hpp"
#include "gateway/model/field_names.hpp"

namespace waybill::engine::state_machine {

using namespace std::chrono_literals;

// Applies transitions to one conversation, and simulates the job and message effects of a commit.
class StateMachineHarness final : RoutingSnapshot {
 public:
  // An initiator's request is published at once. A responder's is received.
  explicit StateMachineHarness(OperationType type, Role role = Role::initiator,
                               std::optional<EdiState> edi = {}) {
    conversation = {.role = role,
                    .standard = edi ? "EDI-X12" : "EZComm",
                    .partner = "globex",
                    .operation_type = type,
                    .request = Leg{},
                    .reply_timeout = 30s,
                    .edi = std::move(edi)};
    apply_transition([&](Transition& transition) {
      if (role == Role::initiator) return handle_request_published(transition, {});
      handle_inbound_request(transition, {{}}, {{"received", ""}});
    });
  }

  void apply_transition(const std::function<void(Transition&)>& transition_function) {
    auto updated = conversation;
    Transition transition{updated, *this, policy_, time};
    transition_function(transition);
    for (const auto& job_operation : transition.effects.jobs) {
      if (job_operation.action == JobOperation::Action::drop) next_attempt_time.reset();
      if (job_operation.action == JobOperation::Action::add ||
          (job_operation.action == JobOperation::Action::retry && next_attempt_time))
        next_attempt_time = job_operation.due_at;
    }
    if (transition.effects.events.empty()) return;
    conversation = updated;
    messages.insert(messages.end(), transition.effects.messages.begin(), transition.effects.messages.end());
  }

  void record_attempt(const SendResult& send_result) {
    apply_transition([&](Transition& transition) {
      handle_send_result(transition, {++attempt_count_, time, {10s, 40s, 2min}, 1h}, send_result);
    });
  }

  std::vector<std::string> get_status_codes(std::string_view suffix) const {
    std::vector<std::string> status_codes;
    for (const auto& message : messages) {
      if (message.subject.ends_with(suffix)) status_codes.push_back(message.fields.get(field::status_code));
    }
    return status_codes;
  }

  Conversation conversation;
  Time time;
  std::optional<Time> next_attempt_time;
  std::vector<Message> messages;

 private:
  SubscriberCounts count_subscribers(std::string_view /*subject*/) const override { return {1}; }
  bool is_queue_congested(std::string_view /*queue_name*/) const override { return false; }

  const NodePolicy policy_{{"AX.BC", "ACME"}};
  int attempt_count_ = 0;
};

inline const SendResult connection_failure{Error{Code::no_http_response, "refused", true}};
inline const SendResult negative_mdn{.failure = Error{Code::negative_receipt, "no"}, .mdn = StoredMdn{}};
inline const SendResult positive_mdn{.mdn = StoredMdn{}, .events = {{"receipt", "processed"}}};
using StatusCodes = std::vector<std::string>;

// Up to a hundred of `events`, in any order.
inline std::vector<std::function<void()>> generate_event_sequence(
    const std::vector<std::function<void()>>& events) {
  std::vector<std::function<void()>> sequence;
  for (const auto index :
       *rc::gen::container<std::vector<std::size_t>>(rc::gen::inRange<std::size_t>(0, events.size())))
    sequence.push_back(events[index]);
  return sequence;
}

}  // namespace waybill::engine::state_machine
