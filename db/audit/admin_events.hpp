#pragma once

#include "db/sql/session.hpp"
#include "gateway/interfaces/accounts.hpp"

namespace waybill::db {

inline const std::string admin_event_columns = " number, at, actor, address, action, target, status, detail ";

AdminEvent read_admin_event(Row& row);
// Assigns the event's number, computes its MAC, inserts it, and queues it for the next checkpoint.
void append_admin_event(Session& session, const std::string& audit_key, AdminEvent event);

}  // namespace waybill::db
