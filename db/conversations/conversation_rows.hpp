#pragma once

#include "db/sql/session.hpp"
#include "gateway/model/conversation.hpp"

namespace waybill::db {

class AuditWriter;

// Columns of the table `conversations`, aliased as c. serialize_row_for_mac() reads them in this order.
inline const std::string conversation_columns =
    " c.id, c.key, c.role, c.state, c.standard, c.host, c.partner, c.operation, c.transaction_id,"
    " c.created_at, c.updated_at, c.deadline, c.detail ";

Conversation read_conversation(Row& row);
void insert_conversations(Session& session, const std::vector<const Conversation*>& conversations,
                          AuditWriter& audit_writer);
void update_conversations(Session& session, const std::vector<const Conversation*>& conversations,
                          AuditWriter& audit_writer);

// The content digest for duplicate detection. Empty unless this is an accepted inbound request.
std::optional<std::string_view> get_received_sha256(const Conversation& conversation);

}  // namespace waybill::db
