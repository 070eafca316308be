#include "db/messaging/bridge_receipts.hpp"

namespace waybill::db {
namespace {

class PostgresBridgeReceipts final : public BridgeReceipts {
 public:
  explicit PostgresBridgeReceipts(Pool& pool) : pool_(pool) {}

  Status insert(const std::string& bridge, Id connection, const std::vector<BridgeReceipt>& receipts,
                bool acknowledged, Time now) override {
    if (receipts.empty()) return {};
    return pool_.run_with_session([&](Session& session) {
      session.execute(R"(
          INSERT INTO bridge_receipts (id, digest, bridge, connection, acknowledged, updated_at)
          SELECT unnest($1::uuid[]), unnest($2::text[]), $3::text, $4::uuid, $5::boolean, $6::timestamptz
          ON CONFLICT (id) DO NOTHING)",
                      ArrayParameter(receipts, &BridgeReceipt::id),
                      ArrayParameter(receipts, &BridgeReceipt::digest), bridge, connection, acknowledged,
                      now);
    });
  }

  Result<std::vector<BridgeReceipt>> take_over(const std::string& bridge, Id connection,
                                               const std::vector<std::string>& digests, Time now) override {
    if (digests.empty()) return {};
    return pool_.select([](Row& row) { return BridgeReceipt{row.read_id(), row.read_string()}; }, R"(
        UPDATE bridge_receipts SET connection = $2::uuid, acknowledged = false, updated_at = $4::timestamptz
        WHERE id = ANY(ARRAY(
          SELECT r.id FROM (SELECT digest, count(*) FROM unnest($3::text[]) digest GROUP BY digest) n,
            LATERAL (SELECT id FROM bridge_receipts WHERE bridge = $1::text AND digest = n.digest AND connection <> $2
                     ORDER BY acknowledged, updated_at, id LIMIT n.count FOR UPDATE SKIP LOCKED) r))
        RETURNING id, digest)",
                        bridge, connection, ArrayParameter(digests), now);
  }

  Status remove(Id connection, const std::vector<BridgeReceipt>& receipts) override {
    if (receipts.empty()) return {};
    return pool_.run_with_session([&](Session& session) {
      session.execute("DELETE FROM bridge_receipts WHERE id = ANY($1::uuid[]) AND connection = $2::uuid",
                      ArrayParameter(receipts, &BridgeReceipt::id), connection);
    });
  }

  Status remove_stale(const std::string& bridge, Id connection, Time before) override {
    return pool_.run_with_session([&](Session& session) {
      session.execute(R"(DELETE FROM bridge_receipts
                     WHERE bridge = $1::text AND connection <> $2::uuid AND updated_at < $3::timestamptz)",
                      bridge, connection, before);
    });
  }

 private:
  Pool& pool_;
};

}  // namespace

std::unique_ptr<BridgeReceipts> make_bridge_receipts(Pool& pool) {
  return std::make_unique<PostgresBridgeReceipts>(pool);
}

}  // namespace waybill::db
