#include "tests/unit/state_machine/harness.hpp"

namespace waybill::engine::state_machine {
namespace {

StateMachineHarness make_request_with_two_groups() {
  return StateMachineHarness(OperationType::notify, Role::initiator,
                             EdiState{.ack_timeout = 1h, .unacknowledged = {"group 1", "group 2"}});
}

void receive_ack(StateMachineHarness& harness, const std::string& group, AckStatus status) {
  harness.apply_transition(
      [&](Transition& transition) { handle_functional_ack(transition, {status}, {group}); });
}

TEST(EdiRequest, EndsWithTheWorstStatusOnceEveryGroupIsAcknowledged) {
  auto harness = make_request_with_two_groups();
  harness.record_attempt(positive_mdn);
  receive_ack(harness, "group 1", AckStatus::rejected);
  EXPECT_EQ(harness.conversation.state, State::awaiting_acknowledgment);
  receive_ack(harness, "group 2", AckStatus::accepted);
  EXPECT_EQ(harness.get_status_codes("INITIATOR.ACK"), (StatusCodes{"724", "200"}));
  EXPECT_EQ(harness.get_status_codes("ERROR"), StatusCodes{"724"});
}

TEST(EdiRequest, OverdueAcknowledgmentIsAnErrorWithoutASecondResponse) {
  auto harness = make_request_with_two_groups();
  harness.record_attempt(positive_mdn);
  harness.time += 2h;
  harness.apply_transition(check_deadline);
  EXPECT_EQ(harness.get_status_codes("INITIATOR.RESPONSE"), StatusCodes{"200"});
  EXPECT_EQ(harness.get_status_codes("ERROR"), StatusCodes{"725"});
}

RC_GTEST_PROP(EdiRequest, AnyEventOrderPublishesTheResponseOnceAndBeforeAnyAcknowledgment, ()) {
  auto harness = make_request_with_two_groups();
  const std::vector<std::function<void()>> events{
      [&] { harness.record_attempt(connection_failure); },
      [&] { harness.record_attempt(positive_mdn); },
      [&] { receive_ack(harness, "group 1", AckStatus::accepted); },
      [&] { receive_ack(harness, "group 2", AckStatus::accepted); },
      [&] { receive_ack(harness, "group 2", AckStatus::rejected); },
      [&] { harness.time += 20min, harness.apply_transition(check_deadline); }};
  for (const auto& apply_event : generate_event_sequence(events)) {
    apply_event();
    const auto& conversation = harness.conversation;
    const bool is_pending = conversation.state == State::pending;
    RC_ASSERT(harness.get_status_codes("INITIATOR.RESPONSE").size() == (is_pending ? 0U : 1U));
    RC_ASSERT(!is_pending || harness.get_status_codes("INITIATOR.ACK").empty());
    RC_ASSERT(conversation.state != State::completed || conversation.edi->unacknowledged.empty());
  }
}

}  // namespace
}  // namespace waybill::engine::state_machine
