#include "db/sql/pool.hpp"
#include "db/transfer_stores.hpp"

namespace waybill::db {
namespace {

PollState read_poll_state(Row& row) {
  PollState state{row.read_string()};
  if (!row.skip_null()) state.polled_at = row.read_time();
  state.last_error = row.read_string();
  state.is_failing = row.read_bool();
  return state;
}

PolledItem read_polled_item(Row& row) {
  PolledItem item{row.read_bytes(), row.read_bytes(), row.read_string(), row.read_string()};
  if (!row.skip_null()) item.size = row.read_int64();
  if (!row.skip_null()) item.conversation = row.read_id();
  item.nonce = row.read_string();
  return item;
}

class PostgresPollStore final : public PollStore {
 public:
  explicit PostgresPollStore(Pool& pool) : pool_(pool) {}

  // Uses the database's clock, which all nodes share.
  Result<std::vector<PollState>> acquire_leases(Id node, const std::vector<std::string>& sources,
                                                Duration lease_duration) override {
    return pool_.select(read_poll_state, R"(
        INSERT INTO polls (source, holder, held_until)
        SELECT source, $1::uuid, now() + $3::bigint * interval '1 ms' FROM unnest($2::text[]) source ORDER BY 1
        ON CONFLICT (source) DO UPDATE SET holder = excluded.holder, held_until = excluded.held_until
          WHERE polls.holder = excluded.holder OR polls.held_until < now()
        RETURNING source, polled_at, trouble, failing)",
                        node, ArrayParameter(sources), std::int64_t{lease_duration.count()});
  }

  Status release_leases(Id node, const std::vector<std::string>& sources) override {
    return execute_statement(
        "UPDATE polls SET held_until = '-infinity' WHERE source = ANY($2::text[]) AND holder = $1::uuid",
        node, ArrayParameter(sources));
  }

  Status save_state(const PollState& state) override {
    return execute_statement(R"(
        UPDATE polls SET polled_at = ($2::timestamptz[])[1], trouble = $3::text, failing = $4::boolean
        WHERE source = $1::text)",
                             state.source, ArrayParameter(std::views::single(state.polled_at)),
                             state.last_error, state.is_failing);
  }

  Result<std::vector<PollState>> load_states(const std::vector<std::string>& sources) override {
    return pool_.select(read_poll_state,
                        "SELECT source, polled_at, trouble, failing FROM polls WHERE source = "
                        "ANY($1::text[]) ORDER BY source",
                        ArrayParameter(sources));
  }

  Result<std::vector<PolledItem>> load_items(const std::string& source) override {
    return pool_.select(read_polled_item, R"(
        SELECT name, glance, stamp, sha256, size, conversation, nonce FROM polled_items WHERE source = $1::text)",
                        source);
  }

  Status save_items(const std::string& source, const std::vector<PolledItem>& items) override {
    if (items.empty()) return {};
    return execute_statement(
        R"(
        INSERT INTO polled_items (source, name, glance, stamp, sha256, size, conversation, nonce)
        SELECT $1::text, unnest($2::bytea[]), unnest($3::bytea[]), unnest($4::text[]), unnest($5::text[]),
               unnest($6::bigint[]), unnest($7::uuid[]), unnest($8::text[])
        ON CONFLICT (source, name) DO UPDATE
          SET glance = excluded.glance, stamp = excluded.stamp, sha256 = excluded.sha256, size = excluded.size,
              conversation = excluded.conversation, nonce = excluded.nonce)",
        source, ArrayParameter(items, [](const PolledItem& item) { return Bytes{item.name}; }),
        ArrayParameter(items, [](const PolledItem& item) { return Bytes{item.listing_line}; }),
        ArrayParameter(items, &PolledItem::version), ArrayParameter(items, &PolledItem::sha256),
        ArrayParameter(items, &PolledItem::size), ArrayParameter(items, &PolledItem::conversation),
        ArrayParameter(items, &PolledItem::nonce));
  }

  Status delete_items(const std::string& source, const std::vector<std::string>& names) override {
    if (names.empty()) return {};
    return execute_statement("DELETE FROM polled_items WHERE source = $1::text AND name = ANY($2::bytea[])",
                             source,
                             ArrayParameter(names, [](const std::string& name) { return Bytes{name}; }));
  }

 private:
  Status execute_statement(const std::string& sql, const auto&... values) {
    return pool_.run_with_session([&](Session& session) { session.execute(sql, values...); });
  }

  Pool& pool_;
};

}  // namespace

std::unique_ptr<PollStore> make_poll_store(Pool& pool) { return std::make_unique<PostgresPollStore>(pool); }

}  // namespace waybill::db
