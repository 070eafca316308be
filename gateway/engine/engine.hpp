#pragma once

#include "gateway/engine/bridges/bridges.hpp"
#include "gateway/engine/conversation_watcher.hpp"
#include "gateway/engine/messaging/publisher.hpp"
#include "gateway/engine/messaging/pull_dispatcher.hpp"
#include "gateway/interfaces/remote_clients.hpp"
#include "gateway/interfaces/transfer_stores.hpp"

namespace waybill {
struct ClusterNotification;
}

namespace waybill::engine {

class InboundService;
class DeadlineSweeper;
class Outbox;
class Poller;

// Dependencies for remote directories and mailboxes.
struct RemoteDependencies {
  RemoteClientFactory& client_factory;
  PollStore& poll_store;
  UploadStore& upload_store;
};

// Owns and connects the components that process conversations. The objects that its dependencies refer to
// must outlive it.
class Engine : NonCopyable {
 public:
  Engine(const EngineDependencies& dependencies, const NodeSettings& settings, const std::string& public_url);
  ~Engine() override;

  // Starts sending, polling and deadline checks. The trading configuration must already be loaded.
  void start(const RemoteDependencies& remote);
  // Starts no more transfers or polls. Running ones are aborted at `deadline`.
  void begin_shutdown(Time deadline);
  // Blocks until no transfer or poll is running.
  void wait_until_idle();
  // Stops the bridges and completes all pending waits, so that the HTTP servers can drain.
  void close();

  // Completes the pending pulls of a removed listener, on all nodes.
  void cancel_waiters(std::int64_t listener);

  void receive_as2(const HttpRequest& request, const std::shared_ptr<ResponseWriter>& response_writer);
  void receive_ezcomm(const HttpRequest& request, const std::shared_ptr<ResponseWriter>& response_writer);

  // The state of each polled directory and mailbox, on any node.
  Result<std::vector<PollState>> list_poll_states() const;

  Context context;
  ConversationWatcher conversation_watcher{context};

 private:
  // Constructed before the publisher, which refers to it.
  std::unique_ptr<InboundService> inbound_service_;

 public:
  Publisher publisher{context, *inbound_service_};
  PullDispatcher pull_dispatcher{context};
  BridgeManager bridges{context, publisher};

 private:
  void handle_notification(const ClusterNotification& notification);

  std::unique_ptr<DeadlineSweeper> deadline_sweeper_;
  std::unique_ptr<Outbox> outbox_;
  std::unique_ptr<Poller> poller_;
};

// For configuration validation.
Status check_schema(std::string_view xsd);
Result<std::string> load_pgp_key(std::string_view file, const std::string& password, bool is_host_key);

}  // namespace waybill::engine
