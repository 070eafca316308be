#include "gateway/engine/engine.hpp"

#include "gateway/engine/cluster/cluster.hpp"
#include "gateway/engine/deadline_sweeper.hpp"
#include "gateway/engine/edi/edi.hpp"
#include "gateway/engine/file_transfer/files.hpp"
#include "gateway/engine/mail/mail.hpp"
#include "gateway/engine/outbox.hpp"
#include "gateway/engine/partners/as2.hpp"
#include "gateway/engine/partners/ezcomm.hpp"
#include "gateway/engine/polling/poller.hpp"
#include "gateway/model/payload_settings.hpp"
#include "protocols/pgp/pgp.hpp"

namespace waybill::engine {

Engine::Engine(const EngineDependencies& dependencies, const NodeSettings& settings,
               const std::string& public_url)
    : context(dependencies, {{settings.prefix, settings.installation}, settings.messaging}, public_url),
      inbound_service_(
          std::make_unique<InboundService>(context, conversation_watcher, settings.payloads->directory)) {}

Engine::~Engine() {
  context.cluster.set_notification_handler({});
  poller_.reset();
  context.conversation_store.set_commit_observer({});
  // Pending updates that no caller awaits reference `context`. Updates commit in order, so this one is a
  // barrier.
  std::ignore = context.commit_transition(Id(), [](Transition&) {});
}

void Engine::start(const RemoteDependencies& remote) {
  const auto client_factory = std::ref(remote.client_factory);
  SenderRegistry senders;
  senders.mdn_senders[Transport::as2] = std::bind_front(send_as2_mdn, std::ref(context));
  senders.mdn_senders[Transport::email] = std::bind_front(send_mail_mdn, std::ref(context), client_factory);
  senders.document_senders[Transport::email] = std::bind_front(send_mail, std::ref(context), client_factory);
  senders.document_senders[Transport::ftp] = senders.document_senders[Transport::sftp] =
      std::bind_front(send_files, std::ref(context), client_factory, std::ref(remote.upload_store));
  senders.document_senders[Transport::as2] = std::bind_front(send_as2, std::ref(context));
  senders.document_senders[Transport::https] = std::bind_front(send_ezcomm, std::ref(context));
  senders.edi_handler = make_edi_job_handler(context);
  outbox_ = std::make_unique<Outbox>(context, remote.upload_store, std::move(senders));
  deadline_sweeper_ = std::make_unique<DeadlineSweeper>(context);
  context.conversation_store.set_commit_observer([this](const CommitNotification& notification) {
    pull_dispatcher.notify(notification.listeners);
    outbox_->notify(notification.queue_names);
    conversation_watcher.notify(notification.conversations);
    if (!notification.listeners.empty()) bridges.wake_senders();
    context.cluster.notify_commit(notification);
  });
  context.cluster.set_notification_handler(std::bind_front(&Engine::handle_notification, this));
  bridges.start();
  poller_ = std::make_unique<Poller>(context, *inbound_service_, remote.client_factory, remote.poll_store);
}

// New jobs need no notification: the node that queued them runs them, and other nodes poll for the remainder.
void Engine::handle_notification(const ClusterNotification& notification) {
  for (const auto listener : notification.removed_listeners) pull_dispatcher.cancel_waiters(listener);
  pull_dispatcher.notify({notification.listeners.begin(), notification.listeners.end()});
  conversation_watcher.notify({notification.conversations.begin(), notification.conversations.end()});
  if (notification.has_overflowed || !notification.listeners.empty()) bridges.wake_senders();
  if (!notification.has_overflowed) return;
  pull_dispatcher.notify_all();
  conversation_watcher.notify_all();
}

void Engine::cancel_waiters(std::int64_t listener) {
  pull_dispatcher.cancel_waiters(listener);
  context.cluster.notify_listener_removed(listener);
}

void Engine::begin_shutdown(Time deadline) {
  outbox_->begin_shutdown(deadline);
  poller_->begin_shutdown(deadline);
}

void Engine::wait_until_idle() {
  outbox_->wait_until_idle();
  poller_->wait_until_idle();
}

Result<std::vector<PollState>> Engine::list_poll_states() const { return poller_->list_states(); }

void Engine::close() {
  bridges.stop();
  pull_dispatcher.close();
  conversation_watcher.close();
}

void Engine::receive_as2(const HttpRequest& request, const std::shared_ptr<ResponseWriter>& response_writer) {
  engine::receive_as2(context, *inbound_service_, request, response_writer);
}

void Engine::receive_ezcomm(const HttpRequest& request,
                            const std::shared_ptr<ResponseWriter>& response_writer) {
  engine::receive_ezcomm(context, *inbound_service_, request, response_writer);
}

Status check_schema(std::string_view xsd) {
  WB_TRY(xml::Schema::compile(xsd));
  return {};
}

Result<std::string> load_pgp_key(std::string_view file, const std::string& password, bool is_host_key) {
  return pgp::load_key(file, password, is_host_key);
}

}  // namespace waybill::engine
