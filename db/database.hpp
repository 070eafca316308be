#pragma once

#include <memory>

#include "gateway/interfaces/cluster.hpp"
#include "gateway/interfaces/conversation_store.hpp"
#include "gateway/interfaces/edi_store.hpp"
#include "gateway/interfaces/listeners.hpp"
#include "gateway/interfaces/revisions.hpp"
#include "gateway/interfaces/transfer_stores.hpp"
#include "gateway/model/settings.hpp"

namespace waybill::db {

class Pool;
class GroupCommitter;

// Owns the PostgreSQL implementations of the storage interfaces, and the pool and committer that they share.
struct Database {
  // Connects, and creates or migrates the schema. `store` must outlive it.
  static Result<Database> open(const std::string& connection_string, const MessagingSettings& messaging,
                               BlobStore& store);

  std::shared_ptr<Pool> pool;
  std::shared_ptr<GroupCommitter> committer;
  std::unique_ptr<ConversationStore> conversations;
  std::unique_ptr<EdiStore> edi;
  std::unique_ptr<JobQueue> jobs;
  std::unique_ptr<UploadStore> upload_store;
  std::unique_ptr<PollStore> poll_store;
  std::unique_ptr<ListenerStore> listeners;
  std::unique_ptr<DeliveryQueue> deliveries;
  std::unique_ptr<RevisionStore> revisions;
  std::unique_ptr<ClusterStore> cluster;
};

}  // namespace waybill::db
