#include "db/admin/conversation_query.hpp"
#include "db/conversations/conversation_rows.hpp"
#include "db/stores.hpp"

namespace waybill::db {
namespace {

class PostgresConversationStore final : public ConversationStore {
 public:
  PostgresConversationStore(Pool& pool, GroupCommitter& committer, BlobStore& store)
      : pool_(pool), committer_(committer), store_(store) {}

  std::future<Result<CommitResult>> submit(ConversationUpdate update) override {
    ConversationWrite request{std::move(update)};
    auto future = request.promise.get_future();
    for (const auto& blob : request.update.blobs) {
      if (auto sync_status = blob.get_storage().sync(); !sync_status) {
        request.promise.set_value(std::unexpected(sync_status.error()));
        return future;
      }
    }
    committer_.submit(std::move(request));
    return future;
  }

  void set_commit_observer(std::function<void(const CommitNotification&)> observer) override {
    committer_.set_notification_callback(std::move(observer));
  }

  Result<Conversation> find(Id id) override {
    auto found = WB_TRY(find_all({id}));
    if (found.empty()) return fail(Code::not_found, "there is no conversation " + id.text());
    return std::move(found.front());
  }

  Result<std::vector<Conversation>> find_all(const std::vector<Id>& ids) override {
    static const auto sql =
        "SELECT" + conversation_columns + "FROM conversations c WHERE id = ANY($1::uuid[])";
    return pool_.select(read_conversation, sql, ArrayParameter(ids));
  }

  Result<std::vector<Conversation>> list(const ConversationFilter& filter) override {
    const ConversationQuery query(filter);
    const auto sql = "SELECT" + conversation_columns + "FROM unnest(ARRAY(" + query.get_sql() +
                     ")) WITH ORDINALITY page (page_id, row_index) JOIN conversations c ON c.id = page_id "
                     "ORDER BY row_index";
    return pool_.call_with_session([&](Session& session) -> Result<std::vector<Conversation>> {
      return session.execute_encoded(sql, query.get_parameters()).map(read_conversation);
    });
  }

  Result<std::vector<Event>> list_events(Id conversation) override {
    return pool_.select([](Row& row) { return Event{row.read_string(), row.read_string(), row.read_time()}; },
                        "SELECT kind, detail, at FROM events WHERE conversation = $1::uuid ORDER BY position",
                        conversation);
  }

  Result<std::vector<Id>> find_overdue(Time now, int limit) override {
    return pool_.select(
        &Row::read_id,
        "SELECT id FROM conversations WHERE deadline <= $1::timestamptz ORDER BY deadline LIMIT $2::int", now,
        limit);
  }

  Result<Blob> load_blob(const BlobRef& ref) override {
    const auto read_blob = [&](Row& row) {
      return row.skip_null() ? store_.find(ref) : Blob(row.read_bytes(), ref.id).slice(ref.offset, ref.size);
    };
    const auto found = WB_TRY(pool_.select(read_blob, "SELECT data FROM blobs WHERE id = $1::uuid", ref.id));
    if (found.empty())
      return fail(Code::not_found,
                  "the payload " + ref.id.text() + " is no longer stored; see retention in waybill.yaml");
    return found.front();
  }

  Status check_writable() override { return committer_.check_commit(); }

 private:
  Pool& pool_;
  GroupCommitter& committer_;
  BlobStore& store_;
};

}  // namespace

std::unique_ptr<ConversationStore> make_conversation_store(Pool& pool, GroupCommitter& committer,
                                                           BlobStore& store) {
  return std::make_unique<PostgresConversationStore>(pool, committer, store);
}

}  // namespace waybill::db
