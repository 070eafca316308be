#include <set>

#include "gateway/engine/messaging/pull_dispatcher.hpp"
#include "tests/integration/fixture.hpp"
#include "tests/unit/support/result_helpers.hpp"

namespace waybill::testing {
namespace {

using namespace std::chrono_literals;

class Dispatcher : public DatabaseTest {
 protected:
  // `is_written` is whether the response reaches the worker.
  std::future<Result<engine::PullResult>> start_pull(engine::PullRequest request, bool is_written = true) {
    auto promise = std::make_shared<std::promise<Result<engine::PullResult>>>();
    auto future = promise->get_future();
    request.on_done = [promise, is_written](Result<engine::PullResult> result,
                                            const std::function<void(bool)>& report_written) {
      report_written(is_written);
      promise->set_value(std::move(result));
    };
    dispatcher_.pull(listener_, std::move(request));
    return future;
  }

  std::vector<Delivery> pull_messages(engine::PullRequest request, bool is_written = true) {
    return get_value(start_pull(std::move(request), is_written).get()).messages;
  }

  std::size_t confirm_delivery(const Delivery& delivery) const {
    return get_value(node_.database.deliveries->confirm({delivery.id},
                                                        node_.context.make_delivery_transition_function()))
        .size();
  }

  const Listener listener_ = node_.add_listener("erp", "orders");
  engine::PullDispatcher dispatcher_{node_.context};
};

TEST_F(Dispatcher, WaitingWorkersEachGetADifferentMessage) {
  std::vector<std::future<Result<engine::PullResult>>> pulls;
  for (const auto* worker : {"a", "b", "c"})
    pulls.push_back(start_pull({.worker = worker, .max_count = 1, .timeout = 1min}));
  for (std::size_t count = 0; count < pulls.size(); ++count) ASSERT_TRUE(is_success(node_.publish("orders")));
  std::set<Id> messages;
  for (auto& pending_pull : pulls) messages.insert(get_value(pending_pull.get()).messages.at(0).message);
  EXPECT_EQ(messages.size(), 3U);
}

TEST_F(Dispatcher, ExpiredLeaseRedeliversAndFencesTheFirstWorker) {
  const auto published = get_value(node_.publish("orders"));
  const auto first = pull_messages({.worker = "a", .lease_duration = 100ms}).at(0);
  const auto second = pull_messages({.worker = "b", .timeout = 1min}).at(0);
  EXPECT_EQ(second.message, first.message);
  EXPECT_EQ(confirm_delivery(first), 0U);
  EXPECT_EQ(confirm_delivery(second), 1U);
  EXPECT_EQ(get_value(node_.database.conversations->find(published.conversation)).state, State::completed);
}

TEST_F(Dispatcher, UnwrittenResponseReleasesItsMessagesBeforeTheLeaseEnds) {
  ASSERT_TRUE(is_success(node_.publish("orders")));
  const auto undelivered = pull_messages({.worker = "a", .lease_duration = 1h}, false).at(0);
  EXPECT_EQ(pull_messages({.worker = "b", .timeout = 1min}).at(0).message, undelivered.message);
}

TEST_F(Dispatcher, WorkerLeasesAtMostItsTaskLimit) {
  for (int count = 0; count < 5; ++count) ASSERT_TRUE(is_success(node_.publish("orders")));
  const auto leased = pull_messages({.worker = "a", .max_unconfirmed = 2});
  ASSERT_EQ(leased.size(), 2U);
  EXPECT_TRUE(pull_messages({.worker = "a", .max_unconfirmed = 2}).empty());
  EXPECT_EQ(confirm_delivery(leased[0]), 1U);
  EXPECT_EQ(pull_messages({.worker = "a", .max_unconfirmed = 2}).size(), 1U);
}

TEST_F(Dispatcher, WaitingPullWithRevokedCredentialsClaimsNothing) {
  auto pending_pull = start_pull({.worker = "a", .timeout = 1min, .authorize = []() -> Status {
                                    return fail(Code::unauthenticated, "revoked");
                                  }});
  ASSERT_TRUE(is_success(node_.publish("orders")));
  EXPECT_TRUE(is_failure(pending_pull.get(), Code::unauthenticated));
  EXPECT_EQ(pull_messages({.worker = "b", .timeout = 1min}).at(0).id.attempt, 1);
}

}  // namespace
}  // namespace waybill::testing
