#include "db/conversations/conversation_rows.hpp"
#include "db/stores.hpp"

namespace waybill::db {
namespace {

InterchangeClaim read_claim(Row& row) {
  return {row.read_string(), row.read_id(), row.read_int(), row.read_string()};
}

class PostgresEdiStore final : public EdiStore {
 public:
  explicit PostgresEdiStore(Pool& pool) : pool_(pool) {}

  // The no-op DO UPDATE makes the statement return a claim that another node has just committed.
  Result<std::vector<InterchangeClaim>> claim_interchanges(
      const std::vector<InterchangeClaim>& claims) override {
    using C = InterchangeClaim;
    return pool_.select(read_claim, R"(
        INSERT INTO edi_received (reference, conversation, position, sha256)
        SELECT DISTINCT ON (1) unnest($1::text[]), unnest($2::uuid[]), unnest($3::int[]), unnest($4::text[])
        ORDER BY 1, 3
        ON CONFLICT (reference) DO UPDATE SET position = edi_received.position
        RETURNING reference, conversation, position, sha256)",
                        ArrayParameter(claims, &C::reference), ArrayParameter(claims, &C::file),
                        ArrayParameter(claims, &C::position), ArrayParameter(claims, &C::sha256));
  }

  Result<std::vector<InterchangeClaim>> find_claims(const std::vector<std::string>& references) override {
    return pool_.select(read_claim, R"(
        SELECT reference, conversation, position, sha256 FROM edi_received WHERE reference = ANY($1::text[]))",
                        ArrayParameter(references));
  }

  // Some EDI software uses the same control numbers for every interchange, so the search is bounded.
  Result<std::vector<Conversation>> find_by_reference(const std::string& reference, int limit) override {
    static const auto sql = R"(
        WITH recent AS MATERIALIZED (
          SELECT conversation, (SELECT state FROM conversations WHERE id = conversation) FROM edi_sent
          WHERE reference = $1::text ORDER BY conversation DESC LIMIT 1000)
        SELECT)" + conversation_columns +
                            R"(FROM conversations c WHERE id = ANY(ARRAY(
          (SELECT conversation FROM recent WHERE state NOT IN ('completed', 'failed', 'cancelled')
           ORDER BY 1 LIMIT $2::int)
          UNION ALL (SELECT conversation FROM recent ORDER BY 1 DESC LIMIT $2))) ORDER BY id)";
    return pool_.select(read_conversation, sql, reference, limit);
  }

  Result<std::int64_t> count_queued(const std::string& queue_name) override {
    const auto found =
        WB_TRY(pool_.select(&Row::read_int64, "SELECT backlog FROM lanes WHERE name = $1::text", queue_name));
    return found.empty() ? 0 : found.front();
  }

  Result<std::vector<Id>> list_queued(const std::string& queue_name, int limit) override {
    return pool_.select(&Row::read_id, R"(
        WITH lane AS MATERIALIZED (SELECT conversation FROM jobs WHERE lane = $1::text)
        SELECT conversation FROM lane ORDER BY conversation LIMIT $2::int)",
                        queue_name, limit);
  }

 private:
  Pool& pool_;
};

}  // namespace

std::unique_ptr<EdiStore> make_edi_store(Pool& pool) { return std::make_unique<PostgresEdiStore>(pool); }

}  // namespace waybill::db
