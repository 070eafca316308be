#pragma once

#include "db/database.hpp"
#include "gateway/interfaces/audit.hpp"
#include "gateway/interfaces/monitoring.hpp"
#include "gateway/interfaces/payload_store.hpp"

namespace waybill::db {

// Owns the PostgreSQL implementations of the audit trail, retention and monitoring.
struct Audit {
  // Sets the GroupCommitter's audit key, and so must precede the first commit. Fails if the audit was
  // initialized with another key. `database` and `payload_store` must outlive the result.
  static Result<Audit> open(Database& database, const std::string& key, PayloadStore& payload_store);
  // True if any node has initialized the audit key.
  static Result<bool> has_key(Database& database);

  std::unique_ptr<AuditTrail> trail;
  std::unique_ptr<Retention> retention;
  std::unique_ptr<MonitoringStore> monitoring;
};

}  // namespace waybill::db
