#include <algorithm>
#include <set>

#include "db/sql/session.hpp"
#include "tests/integration/fixture.hpp"
#include "tests/unit/support/result_helpers.hpp"

namespace waybill::testing {
namespace {

class GroupCommit : public DatabaseTest {
 protected:
  // Submits while another session holds the routing lock, so that all but the first share a batch.
  std::vector<Result<engine::PublishResult>> publish_in_one_batch(
      const std::vector<std::string>& transaction_ids) {
    db::Session blocking_session(connection_string_);
    blocking_session.execute_script("BEGIN; SELECT lock_routing(true)");
    std::vector<engine::PendingPublish> pending_publishes;
    pending_publishes.reserve(transaction_ids.size());
    for (const auto& transaction_id : transaction_ids)
      pending_publishes.push_back(
          get_value(node_.submit("orders", {{"transactionID", transaction_id}}, "payload")));
    blocking_session.execute_script("COMMIT");
    std::vector<Result<engine::PublishResult>> results;
    results.reserve(pending_publishes.size());
    for (auto& pending_publish : pending_publishes) results.push_back(pending_publish());
    return results;
  }

  void raise_on_insert(const std::string& condition, const std::string& sqlstate) const {
    db::Session(connection_string_)
        .execute_script(
            "CREATE SEQUENCE insert_count; CREATE FUNCTION raise_error() RETURNS trigger LANGUAGE plpgsql "
            "AS $$ BEGIN IF " +
            condition + " THEN RAISE SQLSTATE '" + sqlstate +
            "'; END IF; RETURN new; END $$;"
            "CREATE TRIGGER raise_error BEFORE INSERT ON conversations FOR EACH ROW EXECUTE FUNCTION "
            "raise_error()");
  }

  std::int64_t get_backlog() const { return get_value(node_.database.listeners->find("erp")).backlog_count; }

  const Listener listener_ = node_.add_listener("erp", "orders");
};

std::vector<std::string> make_transaction_ids(int count) {
  std::vector<std::string> ids;
  ids.reserve(count);
  for (int index = 0; index < count; ++index) ids.push_back("T-" + std::to_string(index));
  return ids;
}

TEST_F(GroupCommit, QueuedPublishesShareOneTransactionAndPreserveOrder) {
  const auto transaction_ids = make_transaction_ids(100);
  for (const auto& result : publish_in_one_batch(transaction_ids)) ASSERT_TRUE(is_success(result));
  EXPECT_LE(std::stoi(node_.query_scalar("SELECT count(DISTINCT xmin::text) FROM conversations")), 2);

  std::vector<std::string> delivered_ids;
  const ClaimRequest claim_request{listener_.id, "worker", 1000, now(), now() + std::chrono::minutes(1)};
  for (const auto& delivery : get_value(node_.database.deliveries->claim(claim_request)))
    delivered_ids.push_back(delivery.fields.get("transactionID"));
  EXPECT_EQ(delivered_ids, transaction_ids);
}

TEST_F(GroupCommit, DuplicateKeyWithinBatchIsStoredOnce) {
  const auto results = publish_in_one_batch({"first", "twin", "twin"});
  EXPECT_FALSE(get_value(results[1]).is_duplicate);
  EXPECT_TRUE(get_value(results[2]).is_duplicate);
  EXPECT_EQ(results[1]->conversation, results[2]->conversation);
  EXPECT_EQ(get_backlog(), 2);
}

TEST_F(GroupCommit, SameKeysOnTwoNodesAreStoredOnce) {
  const TestNode other_node(connection_string_, payload_directory_.path);
  std::vector<engine::PendingPublish> pending_publishes;
  for (const auto& transaction_id : make_transaction_ids(50)) {
    for (const auto* node : std::initializer_list<const TestNode*>{&node_, &other_node})
      pending_publishes.push_back(
          get_value(node->submit("orders", {{"transactionID", transaction_id}}, "payload")));
  }
  std::set<Id> conversations;
  for (auto& pending_publish : pending_publishes)
    conversations.insert(get_value(pending_publish()).conversation);
  EXPECT_EQ(conversations.size(), 50U);
  EXPECT_EQ(get_backlog(), 50);
}

TEST_F(GroupCommit, PermanentErrorFailsOnlyItsOwnRequest) {
  raise_on_insert("new.transaction_id = 'T-7'", "22023");
  const auto results = publish_in_one_batch(make_transaction_ids(20));
  EXPECT_TRUE(is_failure(results[7], Code::internal));
  EXPECT_EQ(std::ranges::count_if(results, [](const auto& result) { return result.has_value(); }), 19);
  EXPECT_EQ(get_backlog(), 19);
}

class TransientError : public GroupCommit, public ::testing::WithParamInterface<const char*> {};

TEST_P(TransientError, IsMarkedForRetryAndStoresNothing) {
  raise_on_insert("true", GetParam());
  const auto result = node_.publish("orders");
  ASSERT_TRUE(is_failure(result, Code::unavailable));
  EXPECT_TRUE(result.error().retry);
  EXPECT_EQ(get_backlog(), 0);
}

// Lock timeout, statement timeout, deadlock, disk full, read-only and a missing privilege.
INSTANTIATE_TEST_SUITE_P(Sqlstates, TransientError,
                         ::testing::Values("55P03", "57014", "40P01", "53100", "25006", "42501"));

TEST_F(GroupCommit, TransactionConflictIsRetriedTransparently) {
  raise_on_insert("nextval('insert_count') <= 2", "55P03");
  EXPECT_TRUE(is_success(node_.publish("orders")));
  EXPECT_EQ(get_backlog(), 1);
}

TEST_F(GroupCommit, PublishClaimAndConfirmScanNoGrowingTable) {
  {
    const TestNode node(connection_string_, payload_directory_.path);
    for (int count = 0; count < 5; ++count) ASSERT_TRUE(is_success(node.publish("orders")));
    const ClaimRequest claim{listener_.id, "worker", 1000, now(), now() + std::chrono::minutes(1)};
    for (const auto& delivery : get_value(node.database.deliveries->claim(claim)))
      get_value(
          node.database.deliveries->confirm({delivery.id}, node.context.make_delivery_transition_function()));
  }
  // A server process reports its statistics when it exits.
  ASSERT_TRUE(wait_until([&] {
    return node_.query_scalar("SELECT n_tup_upd FROM pg_stat_user_tables WHERE relname = 'conversations'") ==
           "5";
  }));
  EXPECT_EQ(
      node_.query_scalar(
          "SELECT string_agg(relname, ', ') FROM pg_stat_user_tables WHERE seq_tup_read > 0 AND relname IN "
          "('conversations', 'events', 'messages', 'blobs', 'deliveries', 'search_terms')"),
      "");
}

TEST_F(GroupCommit, TerminatedConnectionIsReplaced) {
  ASSERT_TRUE(is_success(node_.publish("orders")));
  db::Session(connection_string_)
      .execute_script(
          "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity "
          "WHERE datname = current_database() AND pid <> pg_backend_pid()");
  EXPECT_TRUE(is_success(node_.publish("orders")));
  EXPECT_EQ(get_backlog(), 2);
}

TEST_F(GroupCommit, ExceptionInTransitionRollsBackAndCommitterContinues) {
  const auto published = get_value(node_.publish("orders"));
  const auto result =
      node_.context.commit_transition(published.conversation, [](engine::Transition& transition) {
        transition.record_event("partial", "");
        throw std::logic_error("transition failed");
      });
  EXPECT_TRUE(is_failure(result, Code::internal, "transition failed"));
  EXPECT_EQ(get_value(node_.database.conversations->list_events(published.conversation)).size(), 1U);
  EXPECT_TRUE(is_success(node_.database.conversations->check_writable()));
}

}  // namespace
}  // namespace waybill::testing
