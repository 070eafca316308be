#include "gateway/client/prefetch_buffer.hpp"

#include <gtest/gtest.h>

namespace waybill::client {
namespace {

class PrefetchBufferTest : public testing::Test {
 protected:
  void start(ListenerOptions options) {
    options.name = "erp";
    buffer = std::make_shared<PrefetchBuffer>(options);
  }

  void add_message(std::int64_t sequence, const std::string& token, std::size_t size = 1) const {
    Delivery message;
    message.sequence = sequence;
    message.payload = Stream::of(std::string(size, 'x'));
    buffer->add({{message, token}});
  }

  std::optional<Delivery> pop_message() const { return buffer->pop({}).value(); }

  // Settles the next batch of outcomes. Returns "confirm" or "reject", followed by the batch's tokens.
  std::string settle_batch(const std::set<std::string>& stale_tokens = {}) const {
    const auto outcomes = buffer->wait_for_settlement_batch().value();
    buffer->finish_settlement(outcomes, stale_tokens);
    std::string tokens = outcomes.rejection_reason ? "reject" : "confirm";
    for (const auto& [token, key] : outcomes.keys_by_token) tokens += " " + token;
    return tokens;
  }

  std::shared_ptr<PrefetchBuffer> buffer;
};

TEST_F(PrefetchBufferTest, BatchesOutcomesAndRejectsDestroyedDeliveries) {
  start({});
  for (const auto sequence : {1, 2, 3}) add_message(sequence, "t" + std::to_string(sequence));
  pop_message()->confirm();
  const auto second = pop_message();
  second->confirm();
  second->reject("too late to count");
  pop_message();
  EXPECT_EQ(settle_batch(), "confirm t1 t2");
  EXPECT_EQ(settle_batch(), "reject t3");
  EXPECT_FALSE(buffer->has_leases());
}

TEST_F(PrefetchBufferTest, PausesFetchingBetweenHighAndLowWatermark) {
  start({.tasks = 10, .high_watermark_bytes = 300, .low_watermark_bytes = 100});
  add_message(1, "a", 100);
  add_message(2, "b", 100);
  EXPECT_EQ(buffer->get_capacity(), 8);
  add_message(3, "c", 100);
  for (const int expected : {0, 9}) {
    EXPECT_EQ(buffer->get_capacity(), 0);
    pop_message()->confirm();
    settle_batch();
    EXPECT_EQ(buffer->get_capacity(), expected);
  }
}

TEST_F(PrefetchBufferTest, DeduplicatesRedeliveryOfInFlightMessage) {
  start({});
  add_message(1, "old");
  const auto message = pop_message();
  add_message(1, "new");
  EXPECT_FALSE(pop_message());
  message->confirm();
  EXPECT_EQ(settle_batch(), "confirm new");
}

TEST_F(PrefetchBufferTest, AutoConfirmsRedeliveryAfterStaleConfirmation) {
  start({});
  add_message(1, "old");
  pop_message()->confirm();
  settle_batch({"old"});
  add_message(1, "new");
  EXPECT_FALSE(pop_message());
  EXPECT_EQ(settle_batch(), "confirm new");
}

TEST_F(PrefetchBufferTest, DiscardsBufferedMessagesWhileInDoubt) {
  start({});
  add_message(1, "a");
  buffer->mark_in_doubt();
  add_message(2, "b");
  EXPECT_FALSE(pop_message());
  buffer->clear_in_doubt();
  add_message(1, "c");
  EXPECT_EQ(pop_message().value().sequence, 1);
}

TEST_F(PrefetchBufferTest, StopsAfterConfiguredMessageCount) {
  start({.count = 2});
  add_message(1, "a");
  EXPECT_EQ(buffer->get_capacity(), 1);
  add_message(2, "b");
  EXPECT_TRUE(pop_message() && !buffer->is_stopped() && pop_message() && buffer->is_stopped());
}

}  // namespace
}  // namespace waybill::client
