#include "db/audit/internal.hpp"
#include "db/commit/group_committer.hpp"

namespace waybill::db {

Result<bool> Audit::has_key(Database& database) {
  return !WB_TRY(database.pool->select(&Row::read_bool, "SELECT only_row FROM audit_key")).empty();
}

Result<Audit> Audit::open(Database& database, const std::string& key, PayloadStore& payload_store) {
  auto& pool = *database.pool;
  const auto local_key_mac = AuditMacCalculator(key).compute_key_mac();
  const auto stored_key_macs = WB_TRY(pool.select(read_mac, R"(
      INSERT INTO audit_key AS k (mark) VALUES ($1::bytea)
      ON CONFLICT (only_row) DO UPDATE SET mark = k.mark RETURNING mark)",
                                                  to_bytes(local_key_mac)));
  if (stored_key_macs.front() != local_key_mac) {
    return fail(Code::configuration,
                "the database's audit and secrets are under another key; restore the key_file that belongs "
                "to it, and give every node the same one");
  }
  database.committer->set_audit_key(key);
  return Audit{make_audit_trail(pool, key), make_retention(pool, key, payload_store),
               make_monitoring(pool, *database.committer)};
}

}  // namespace waybill::db
