#pragma once

#include "db/sql/pool.hpp"
#include "gateway/interfaces/suspension_store.hpp"

// A dump may have any earlier schema, so a restore cannot write to `restore_state`. It leaves a marker table
// instead, before it loads the dump, and the first node to start converts that.
namespace waybill::db {

// Replaces the marker of an earlier attempt.
void write_restore_marker(Session& session, Duration backup_age);

// The schema must be migrated. If there is a marker, suspends the installation and skips its control numbers.
Result<std::unique_ptr<SuspensionStore>> open_suspension_store(Pool& pool);

}  // namespace waybill::db
