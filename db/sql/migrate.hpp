#pragma once

#include "gateway/base/result.hpp"

namespace waybill::db {

class Session;

// Migrates the schema in one transaction, under an advisory lock. Fails if the schema is newer than this
// build.
Status migrate(Session& session);

// The steps of migrate() that backup and restore also use.
Status check_server(Session& session);
void create_namespace(Session& session);
int read_schema_version(Session& session);
Status check_schema_version(int version);

}  // namespace waybill::db
