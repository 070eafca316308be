#pragma once

#include <gtest/gtest.h>

#include "db/audit/audit.hpp"
#include "gateway/engine/cluster/cluster.hpp"
#include "gateway/engine/conversation_watcher.hpp"
#include "gateway/engine/messaging/publisher.hpp"
#include "gateway/engine/partners/inbound_service.hpp"
#include "tests/unit/support/temp_directory.hpp"

namespace waybill::testing {

// Returns false after a minute, which only a failing test waits for.
bool wait_until(const std::function<bool()>& condition);

// Throws, and so fails the test, on an error.
template <typename T>
T get_value(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  return *std::move(result);
}

// The stores and the engine's context of one node, without its servers and background tasks.
class TestNode : NonCopyable {
 public:
  TestNode(const std::string& connection_string, const std::filesystem::path& payload_directory);

  // Each partner has an agreement that sends by HTTPS with the given settings.
  void configure(const std::map<std::string, SendSettings>& partners);
  Result<engine::PendingPublish> submit(const std::string& subject, const Fields& fields,
                                        std::string payload) const;
  Result<engine::PublishResult> publish(const std::string& subject, const Fields& fields = {},
                                        std::string payload = "payload") const;
  Listener add_listener(const std::string& name, const std::string& subject) const;
  // The first column of the first row.
  std::string query_scalar(const std::string& sql) const;

  const MessagingSettings messaging;
  const std::unique_ptr<PayloadStore> store;
  db::Database database;
  const db::Audit audit;
  const std::unique_ptr<HttpClient> http;
  engine::Cluster cluster;
  engine::Context context;
  engine::ConversationWatcher conversation_watcher{context};
  const engine::InboundService inbound_service;
  const engine::Publisher publisher{context, inbound_service};
};

// A new database for each test, on one PostgreSQL server for the whole program.
class DatabaseTest : public ::testing::Test {
 protected:
  static std::string create_database();

  const std::string connection_string_ = create_database();
  const TempDirectory payload_directory_;
  TestNode node_{connection_string_, payload_directory_.path};
};

}  // namespace waybill::testing
