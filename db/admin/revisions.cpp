#include "db/stores.hpp"

namespace waybill::db {
namespace {

class PostgresRevisionStore final : public RevisionStore {
 public:
  explicit PostgresRevisionStore(Pool& pool) : pool_(pool) {}

  Result<std::int64_t> get_latest_number() override {
    return WB_TRY(pool_.select(&Row::read_int64, "SELECT coalesce(max(number), 0) FROM revisions")).front();
  }

  Result<Revision> load_at_or_before(std::int64_t number) override {
    return pool_.call_with_session([&](Session& session) -> Result<Revision> {
      const auto rows = session.execute(
          "SELECT number, document, name_history FROM revisions WHERE number <= $1::bigint ORDER BY number "
          "DESC LIMIT 1",
          number);
      if (rows.empty()) return Revision{};
      auto revision_row = rows.front();
      Revision revision{revision_row.read_int64(), revision_row.read_string()};
      revision.name_history = revision_row.read_string();
      for (auto row : session.execute(R"(
          SELECT reference, sealed FROM revisions, unnest(secrets) reference JOIN secrets USING (reference)
          WHERE number = $1::bigint)",
                                      revision.number)) {
        const auto reference = row.read_string();
        revision.encrypted_secrets[reference] = row.read_bytes();
      }
      return revision;
    });
  }

  Result<std::vector<Revision>> list_history(std::int64_t before, int limit) override {
    const auto read_revision = [](Row& row) {
      Revision revision{
          .number = row.read_int64(), .author = row.read_string(), .created_at = row.read_time()};
      for (const auto line : split(row.read_string_view(), '\n')) {
        if (!line.empty()) revision.changes.emplace_back(line);
      }
      return revision;
    };
    return pool_.select(read_revision, R"(
        SELECT number, author, created_at, array_to_string(changes, E'\n') FROM revisions
        WHERE number < $1::bigint ORDER BY number DESC LIMIT $2::int)",
                        before, limit);
  }

  Status add(const Revision& revision, const std::vector<ListenerSpec>& listeners) override {
    return pool_.run_transaction([&](Session& session) -> Status {
      const auto& secrets = revision.encrypted_secrets;
      const auto inserted_rows = session.execute(
          R"(
          WITH kept AS (INSERT INTO secrets SELECT unnest($3::text[]), unnest($4::bytea[]) ON CONFLICT DO NOTHING)
          INSERT INTO revisions (number, document, secrets, author, changes, name_history, from_file)
          VALUES ($1::bigint, $2::text, $3, $5::text, $6::text[], $7::text, $8::boolean)
          ON CONFLICT DO NOTHING RETURNING number)",
          revision.number, TrustedText{revision.document}, ArrayParameter(std::views::keys(secrets)),
          ArrayParameter(secrets, [](const auto& secret) { return Bytes{secret.second}; }), revision.author,
          ArrayParameter(revision.changes), TrustedText{revision.name_history}, revision.is_from_file);
      if (inserted_rows.empty())
        return fail(Code::conflict, "somebody else changed the configuration meanwhile; apply it again");
      return configure_listeners(session, listeners);
    });
  }

  Result<std::int64_t> find_file_baseline(const std::string& export_digest) override {
    const auto found = WB_TRY(pool_.select(&Row::read_int64, R"(
        SELECT number FROM revisions
        WHERE from_file OR ($1::text <> '' AND encode(sha256(convert_to(document, 'UTF8')), 'hex') = $1)
        ORDER BY number DESC LIMIT 1)",
                                           export_digest));
    return found.empty() ? 0 : found.front();
  }

  Status mark_from_file(std::int64_t number) override {
    return pool_.run_with_session([&](Session& session) {
      session.execute("UPDATE revisions SET from_file = true WHERE number = $1::bigint AND NOT from_file",
                      number);
    });
  }

  // A queue name starts with the partner name and '/'. '0' follows '/' in ASCII, so it is the range's upper
  // bound.
  Result<std::vector<OpenWork>> find_open_work(const std::vector<AgreementKey>& agreements) override {
    if (agreements.empty()) return {};
    const auto format_key = [](const AgreementKey& key) {
      return join({key.host, key.partner, key.standard}, " ");
    };
    return pool_.select(
        [](Row& row) {
          return OpenWork{row.read_id(), {row.read_string(), row.read_string(), row.read_string()}};
        },
        R"(
        SELECT id, host, partner, standard FROM conversations
        WHERE concat_ws(' ', host, partner, standard) = ANY($1::text[]) AND id = ANY(ARRAY(
          SELECT id FROM conversations
          WHERE state IN ('pending', 'awaiting-receipt', 'awaiting-response', 'awaiting-acknowledgment')
            AND partner || '' = ANY($2::text[])
          UNION ALL
          SELECT conversation FROM (SELECT DISTINCT unnest($2)) removed (partner), jobs
          WHERE lane > partner || '/' AND lane < partner || '0'))
        ORDER BY id)",
        ArrayParameter(agreements, format_key), ArrayParameter(agreements, &AgreementKey::partner));
  }

 private:
  Pool& pool_;
};

}  // namespace

std::unique_ptr<RevisionStore> make_revision_store(Pool& pool) {
  return std::make_unique<PostgresRevisionStore>(pool);
}

}  // namespace waybill::db
