#pragma once

#include "db/commit/group_committer.hpp"
#include "db/database.hpp"

// Factories for the PostgreSQL implementations of the storage interfaces. Reference arguments must outlive
// the result, except `messaging`, which is copied.
namespace waybill::db {

std::unique_ptr<ConversationStore> make_conversation_store(Pool& pool, GroupCommitter& committer,
                                                           BlobStore& store);
std::unique_ptr<EdiStore> make_edi_store(Pool& pool);
std::unique_ptr<JobQueue> make_job_queue(std::unique_ptr<Pool> pool);
std::unique_ptr<ListenerStore> make_listener_store(Pool& pool);
std::unique_ptr<DeliveryQueue> make_delivery_queue(Pool& pool, GroupCommitter& committer, BlobStore& store,
                                                   const MessagingSettings& messaging);
std::unique_ptr<RevisionStore> make_revision_store(Pool& pool);

// Call within a transaction. Creates or updates `specs`, and removes the configured listeners that are not in
// it.
Status configure_listeners(Session& session, const std::vector<ListenerSpec>& specs);

}  // namespace waybill::db
