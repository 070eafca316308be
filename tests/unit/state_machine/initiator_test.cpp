#include "tests/unit/state_machine/harness.hpp"

namespace waybill::engine::state_machine {
namespace {

RC_GTEST_PROP(Initiator, AnyEventOrderYieldsOneResponseAndNeverStalls, ()) {
  StateMachineHarness harness(static_cast<OperationType>(*rc::gen::inRange(0, 3)));
  const std::vector<std::function<void()>> events{
      [&] { harness.record_attempt(connection_failure); },
      [&] { harness.record_attempt(negative_mdn); },
      [&] { harness.record_attempt(positive_mdn); },
      [&] { harness.record_attempt({.is_mdn_pending = true}); },
      [&] { harness.apply_transition([](Transition& transition) { handle_mdn(transition, positive_mdn); }); },
      [&] { harness.apply_transition([](Transition& transition) { handle_mdn(transition, negative_mdn); }); },
      [&] {
        harness.apply_transition([](Transition& transition) { handle_inbound_reply(transition, {}, {}); });
      },
      [&] { harness.apply_transition(cancel_conversation); },
      [&] { harness.apply_transition(handle_time_limit_expired); },
      [&] { harness.time += 20min, harness.apply_transition(check_deadline); }};
  for (const auto& apply_event : generate_event_sequence(events)) {
    apply_event();
    const auto& conversation = harness.conversation;
    RC_ASSERT(harness.get_status_codes("INITIATOR.RESPONSE").size() == (conversation.has_ended() ? 1U : 0U));
    RC_ASSERT(harness.next_attempt_time.has_value() == (conversation.state == State::pending));
    RC_ASSERT((harness.next_attempt_time || conversation.deadline) == !conversation.has_ended());
  }
}

TEST(Initiator, RetriesBackOffAndEndWithFinalAttempt) {
  StateMachineHarness harness(OperationType::notify);
  std::vector<std::int64_t> seconds;
  while (harness.next_attempt_time) {
    harness.time = *harness.next_attempt_time;
    seconds.push_back(harness.time.time_since_epoch() / 1s);
    harness.record_attempt(connection_failure);
  }
  EXPECT_EQ(seconds, (std::vector<std::int64_t>{0, 10, 30, 70, 110, 120}));
  EXPECT_EQ(harness.get_status_codes("ERROR"), StatusCodes{"510"});
}

TEST(Initiator, MdnBeforeHttpResponseIsFinal) {
  for (const auto& late_result : {connection_failure, SendResult{.is_mdn_pending = true}}) {
    StateMachineHarness harness(OperationType::notify);
    harness.apply_transition([](Transition& transition) { handle_mdn(transition, positive_mdn); });
    harness.record_attempt(late_result);
    EXPECT_EQ(harness.conversation.state, State::completed);
    EXPECT_EQ(harness.get_status_codes("INITIATOR.RESPONSE"), StatusCodes{"200"});
  }
}

TEST(Initiator, LateMdnUpdatesAuditWithoutSecondResponse) {
  StateMachineHarness harness(OperationType::notify);
  harness.record_attempt({.is_mdn_pending = true});
  harness.time += 2h;
  harness.apply_transition(check_deadline);
  harness.apply_transition([](Transition& transition) { handle_mdn(transition, positive_mdn); });
  EXPECT_EQ(harness.conversation.state, State::completed);
  EXPECT_EQ(harness.get_status_codes("INITIATOR.RESPONSE"), StatusCodes{"620"});
}

}  // namespace
}  // namespace waybill::engine::state_machine
