#include "db/cluster/cluster_store.hpp"
#include "db/sql/connector.hpp"
#include "db/sql/migrate.hpp"
#include "db/sql/timeouts.hpp"
#include "db/stores.hpp"
#include "db/transfer_stores.hpp"

namespace waybill::db {

Result<Database> Database::open(const std::string& connection_string, const MessagingSettings& messaging,
                                BlobStore& store) {
  // Reads are short, so a few connections serve many threads, and several nodes fit a default server.
  constexpr std::size_t max_query_sessions = 8;
  // The outbox has its own pool, so that slow admin searches never delay its lease renewals.
  constexpr std::size_t max_outbox_sessions = 2;
  const auto connector = std::make_shared<Connector>(connection_string);
  WB_TRY(Pool(connector, 1, std::nullopt).call_with_session(migrate));
  auto pool = std::make_shared<Pool>(connector, max_query_sessions, timeouts::query);
  auto committer = std::make_shared<GroupCommitter>(connector, messaging);
  return Database{pool,
                  committer,
                  make_conversation_store(*pool, *committer, store),
                  make_edi_store(*pool),
                  make_job_queue(std::make_unique<Pool>(connector, max_outbox_sessions, timeouts::query)),
                  make_upload_store(*pool),
                  make_poll_store(*pool),
                  make_listener_store(*pool),
                  make_delivery_queue(*pool, *committer, store, messaging),
                  make_revision_store(*pool),
                  make_cluster_store(connector)};
}

}  // namespace waybill::db
