#include <algorithm>

#include "tests/unit/state_machine/harness.hpp"

namespace waybill::engine::state_machine {
namespace {

void publish_response(StateMachineHarness& harness, const std::string& digest) {
  harness.apply_transition([&](Transition& transition) {
    handle_response_published(transition, {.document = {.sha256 = digest}}, {});
  });
}

void update_delivery(StateMachineHarness& harness, DeliveryUpdate::Outcome outcome) {
  const std::array updates{DeliveryUpdate{.outcome = outcome, .listener = "erp", .is_tracked = true}};
  harness.apply_transition([&](Transition& transition) { handle_delivery_updates(transition, updates); });
}

TEST(Responder, NotificationEndsWithTheOutcomeOfItsDelivery) {
  using Outcome = DeliveryUpdate::Outcome;
  for (const auto& [outcome, state] : {std::pair{Outcome::confirmed, State::completed},
                                       {Outcome::expired, State::failed},
                                       {Outcome::discarded, State::cancelled},
                                       {Outcome::rejected, State::awaiting_confirmation},
                                       {Outcome::parked, State::awaiting_confirmation}}) {
    StateMachineHarness harness(OperationType::notify, Role::responder);
    update_delivery(harness, outcome);
    EXPECT_EQ(harness.conversation.state, state);
  }
}

TEST(Responder, AsynchronousResponseIsSentAndAcknowledgedOnce) {
  StateMachineHarness harness(OperationType::async, Role::responder);
  publish_response(harness, "first");
  publish_response(harness, "first");
  harness.record_attempt(connection_failure);
  harness.record_attempt(positive_mdn);
  EXPECT_EQ(harness.conversation.state, State::completed);
  EXPECT_EQ(harness.get_status_codes("RESPONDER.ACK"), StatusCodes{"200"});
}

TEST(Responder, SecondResponseAndLateResponseAreRejected) {
  StateMachineHarness answered(OperationType::async, Role::responder);
  publish_response(answered, "first");
  publish_response(answered, "second");
  EXPECT_EQ(answered.conversation.response->document.sha256, "first");
  EXPECT_EQ(answered.get_status_codes("RESPONDER.ACK"), StatusCodes{"703"});

  StateMachineHarness overdue(OperationType::async, Role::responder);
  overdue.time += 1min;
  publish_response(overdue, "first");
  EXPECT_EQ(overdue.get_status_codes("ERROR"), StatusCodes{"620"});
  EXPECT_EQ(overdue.get_status_codes("RESPONDER.ACK"), StatusCodes{"715"});
}

RC_GTEST_PROP(Responder, AnyEventOrderDeliversTheRequestOnceAndNeverStalls, ()) {
  const auto type = *rc::gen::element(OperationType::sync, OperationType::async);
  StateMachineHarness harness(type, Role::responder);
  const auto finish_attempt = [&](bool has_succeeded) {
    if (harness.next_attempt_time)
      return harness.record_attempt(has_succeeded ? positive_mdn : connection_failure);
    if (type == OperationType::sync)
      harness.apply_transition(
          [&](Transition& transition) { handle_response_written(transition, has_succeeded); });
  };
  const std::vector<std::function<void()>> events{
      [&] { publish_response(harness, "first"); },
      [&] { publish_response(harness, "second"); },
      [&] { finish_attempt(true); },
      [&] { finish_attempt(false); },
      [&] {
        harness.apply_transition(
            [](Transition& transition) { handle_repeated_request(transition, "", false); });
      },
      [&] { harness.apply_transition(cancel_conversation); },
      [&] { harness.time += 20s, harness.apply_transition(check_deadline); }};
  for (const auto& apply_event : generate_event_sequence(events)) {
    apply_event();
    const auto& conversation = harness.conversation;
    RC_ASSERT(harness.get_status_codes("RESPONDER.REQUEST").size() == 1U);
    RC_ASSERT(std::ranges::count(harness.get_status_codes("RESPONDER.ACK"), "200") ==
              (conversation.state == State::completed ? 1 : 0));
    RC_ASSERT((harness.next_attempt_time || conversation.deadline) == !conversation.has_ended());
  }
}

}  // namespace
}  // namespace waybill::engine::state_machine
