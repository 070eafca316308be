#include "gateway/engine/outbox.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include "tests/integration/fixture.hpp"
#include "tests/unit/support/result_helpers.hpp"

namespace waybill::testing {
namespace {

using namespace std::chrono_literals;

constexpr RetryPolicy fast_retry_policy{10ms, 20ms, 1h};

class OutboxTest : public DatabaseTest {
 protected:
  Id send_document(const std::string& partner, int number, Fields fields = {}) {
    fields.set_all({{"toTp", partner}, {"transactionID", std::to_string(number)}});
    return get_value(node_.publish("AX.BC.BC-ACME.EZComm.INITIATOR.REQUEST", fields)).conversation;
  }

  // Runs an outbox whose transport is `transfer`, and records the numbers that it delivers.
  std::unique_ptr<engine::Outbox> start_outbox(TestNode& node,
                                               std::function<Status(const engine::SendRequest&)> transfer) {
    engine::SenderRegistry senders;
    senders.document_senders[Transport::https] =
        [this, transfer = std::move(transfer)](
            const engine::SendRequest& send_request) -> Result<engine::state_machine::SendResult> {
      WB_TRY(transfer(send_request));
      const std::scoped_lock lock(mutex_);
      delivered_.push_back(std::stoi(send_request.conversation.transaction_id));
      return engine::state_machine::SendResult{};
    };
    return std::make_unique<engine::Outbox>(node.context, *node.database.upload_store, std::move(senders));
  }

  bool wait_for_state(Id id, State state) const {
    return wait_until([&] { return get_value(node_.database.conversations->find(id)).state == state; });
  }

  std::vector<int> wait_for_empty_queue() {
    EXPECT_TRUE(wait_until([&] { return node_.query_scalar("SELECT count(*) FROM jobs") == "0"; }));
    const std::scoped_lock lock(mutex_);
    return delivered_;
  }

 private:
  std::mutex mutex_;
  std::vector<int> delivered_;
};

std::vector<int> make_numbers(int count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

Status block_until_aborted(const engine::SendRequest& send_request) {
  wait_until(send_request.is_cancelled);
  return make_transient_error(Code::no_http_response, "aborted");
}

TEST_F(OutboxTest, OneConnectionKeepsOrderOverTwoNodesAndRandomFailures) {
  TestNode other_node(connection_string_, payload_directory_.path);
  for (auto* node : {&node_, &other_node})
    node->configure({{"globex", {.retry = fast_retry_policy, .max_connections = 1}}});
  for (const int number : make_numbers(30)) send_document("globex", number);
  std::mutex random_mutex;
  std::mt19937 random(4130);  // NOLINT(cert-msc32-c,cert-msc51-cpp): repeatable on purpose
  const auto fail_randomly = [&](const engine::SendRequest&) -> Status {
    const std::scoped_lock lock(random_mutex);
    return random() % 4 == 0 ? make_transient_error(Code::no_http_response, "down") : Status();
  };
  const auto first = start_outbox(node_, fail_randomly);
  const auto second = start_outbox(other_node, fail_randomly);
  EXPECT_EQ(wait_for_empty_queue(), make_numbers(30));
}

TEST_F(OutboxTest, TwoNodesDeliverEachDocumentOnce) {
  TestNode other_node(connection_string_, payload_directory_.path);
  for (auto* node : {&node_, &other_node}) node->configure({{"globex", {}}});
  const auto succeed = [](const engine::SendRequest&) { return Status(); };
  const auto first = start_outbox(node_, succeed);
  const auto second = start_outbox(other_node, succeed);
  for (const int number : make_numbers(100)) send_document("globex", number);
  auto delivered = wait_for_empty_queue();
  std::ranges::sort(delivered);
  EXPECT_EQ(delivered, make_numbers(100));
}

TEST_F(OutboxTest, ExceptionInATransportIsARetriedFailure) {
  node_.configure({{"globex", {.retry = fast_retry_policy}}});
  const auto outbox = start_outbox(node_, [](const engine::SendRequest& send_request) {
    if (send_request.attempt == 1) throw std::runtime_error("transport failed");
    return Status();
  });
  send_document("globex", 1);
  EXPECT_EQ(wait_for_empty_queue(), std::vector{1});
}

TEST_F(OutboxTest, BlockedPartnerDoesNotDelayAnother) {
  node_.configure({{"slow", {}}, {"globex", {}}});
  const auto outbox = start_outbox(node_, [](const engine::SendRequest& send_request) {
    return send_request.conversation.partner == "slow" ? block_until_aborted(send_request) : Status();
  });
  const auto blocked = send_document("slow", 0);
  for (int number = 1; number < 20; ++number) send_document("slow", number);
  EXPECT_TRUE(wait_for_state(send_document("globex", 20), State::completed));
  EXPECT_TRUE(wait_for_state(send_document("slow", 21, {{"timeLimit", "100ms"}}), State::failed));
  EXPECT_EQ(get_value(node_.database.conversations->find(blocked)).state, State::pending);
}

TEST_F(OutboxTest, TransferIsAbortedWhenAnotherAttemptClaimsItsJob) {
  node_.configure({{"globex", {}}});
  std::atomic<bool> is_started = false;
  std::atomic<bool> is_aborted = false;
  const auto outbox = start_outbox(node_, [&](const engine::SendRequest& send_request) {
    is_started = true;
    auto status = block_until_aborted(send_request);
    is_aborted = send_request.is_cancelled();
    return status;
  });
  send_document("globex", 1);
  ASSERT_TRUE(wait_until([&] { return is_started.load(); }));
  node_.query_scalar("UPDATE jobs SET attempt = attempt + 1");
  EXPECT_TRUE(wait_until([&] { return is_aborted.load(); }));
}

TEST_F(OutboxTest, ExpiredLeaseIsReclaimedAndPreviousOwnerCannotRenew) {
  node_.configure({{"globex", {}}});
  send_document("globex", 1);
  auto& jobs = *node_.database.jobs;
  const auto start = now();
  const std::map<std::string, ClaimLimit> request{{get_value(jobs.find_due_queues(start)).at(0), {1}}};
  const auto first = get_value(jobs.claim(request, start, start + 8s)).at(0);
  EXPECT_TRUE(get_value(jobs.claim(request, start + 7s, start + 15s)).empty());
  const auto second = get_value(jobs.claim(request, start + 9s, start + 17s)).at(0);
  EXPECT_FALSE(get_value(jobs.renew({first.get_lease()}, start + 20s)).at(0).is_held);
  EXPECT_TRUE(get_value(jobs.renew({second.get_lease()}, start + 20s)).at(0).is_held);
}

}  // namespace
}  // namespace waybill::testing
