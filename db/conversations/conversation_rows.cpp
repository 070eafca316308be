#include "db/conversations/conversation_rows.hpp"

#include "db/audit/audit_writer.hpp"
#include "db/conversations/conversation_json.hpp"

namespace waybill::db {
namespace {

std::optional<std::string_view> get_key(const Conversation* conversation) {
  if (conversation->key.empty()) return std::nullopt;
  return conversation->key;
}

std::optional<std::string_view> get_replay_key(const Conversation* conversation) {
  if (conversation->replay_key.empty()) return std::nullopt;
  return conversation->replay_key;
}

ArrayParameter make_state_array(const std::vector<const Conversation*>& conversations) {
  return ArrayParameter(conversations, [](const Conversation* c) { return to_string(c->state); });
}

struct SerializedRow {
  TrustedText detail;
  std::string integrity;

  Bytes get_integrity_bytes() const { return {integrity}; }
};

std::vector<SerializedRow> serialize_rows(const std::vector<const Conversation*>& conversations,
                                          AuditWriter& audit_writer) {
  std::vector<SerializedRow> serialized_rows;
  serialized_rows.reserve(conversations.size());
  for (const auto* conversation : conversations) {
    auto& serialized_row = serialized_rows.emplace_back(TrustedText{serialize_detail(*conversation)});
    serialized_row.integrity = audit_writer.compute_row_integrity(*conversation, serialized_row.detail.text);
  }
  return serialized_rows;
}

}  // namespace

Conversation read_conversation(Row& row) {
  Conversation conversation{.id = row.read_id()};
  conversation.key = row.read_string();
  conversation.role = row.read_enum<Role>();
  conversation.state = row.read_enum<State>();
  conversation.standard = row.read_string();
  conversation.host = row.read_string();
  conversation.partner = row.read_string();
  conversation.operation = row.read_string();
  conversation.transaction_id = row.read_string();
  conversation.created_at = row.read_time();
  conversation.updated_at = row.read_time();
  if (!row.skip_null()) conversation.deadline = row.read_time();
  parse_detail(row.read_string_view(), conversation);
  return conversation;
}

std::optional<std::string_view> get_received_sha256(const Conversation& conversation) {
  const bool is_accepted = conversation.role == Role::responder && !conversation.key.empty() &&
                           conversation.request && !conversation.rejection;
  if (!is_accepted) return std::nullopt;
  return conversation.request->document.get_content_digest();
}

void insert_conversations(Session& session, const std::vector<const Conversation*>& conversations,
                          AuditWriter& audit_writer) {
  if (conversations.empty()) return;
  const auto serialized_rows = serialize_rows(conversations, audit_writer);
  using C = Conversation;
  session.execute(
      R"(
      INSERT INTO conversations (id, key, role, state, standard, host, partner, operation, transaction_id,
                                 received_sha256, created_at, updated_at, deadline, detail, proof, replay_key)
      SELECT unnest($1::uuid[]), unnest($2::text[]), unnest($3::text[]), unnest($4::text[]),
             unnest($5::text[]), unnest($6::text[]), unnest($7::text[]), unnest($8::text[]),
             unnest($9::text[]), unnest($10::text[]), unnest($11::timestamptz[]), unnest($12::timestamptz[]),
             unnest($13::timestamptz[]), unnest($14::text[])::json, unnest($15::bytea[]),
             unnest($16::text[]))",
      ArrayParameter(conversations, &C::id), ArrayParameter(conversations, get_key),
      ArrayParameter(conversations, [](const C* c) { return to_string(c->role); }),
      make_state_array(conversations), ArrayParameter(conversations, &C::standard),
      ArrayParameter(conversations, &C::host), ArrayParameter(conversations, &C::partner),
      ArrayParameter(conversations, &C::operation), ArrayParameter(conversations, &C::transaction_id),
      ArrayParameter(conversations, [](const C* c) { return get_received_sha256(*c); }),
      ArrayParameter(conversations, &C::created_at), ArrayParameter(conversations, &C::updated_at),
      ArrayParameter(conversations, &C::deadline), ArrayParameter(serialized_rows, &SerializedRow::detail),
      ArrayParameter(serialized_rows, &SerializedRow::get_integrity_bytes),
      ArrayParameter(conversations, get_replay_key));
}

void update_conversations(Session& session, const std::vector<const Conversation*>& conversations,
                          AuditWriter& audit_writer) {
  if (conversations.empty()) return;
  const auto serialized_rows = serialize_rows(conversations, audit_writer);
  using C = Conversation;
  session.execute(R"(
      UPDATE conversations c SET state = n.state, updated_at = n.at, deadline = n.deadline, detail = n.detail::json,
                                 proof = n.proof
      FROM (SELECT unnest($1::uuid[]), unnest($2::text[]), unnest($3::timestamptz[]), unnest($4::timestamptz[]),
                   unnest($5::text[]), unnest($6::bytea[])) n (id, state, at, deadline, detail, proof)
      WHERE c.id = n.id)",
                  ArrayParameter(conversations, &C::id), make_state_array(conversations),
                  ArrayParameter(conversations, &C::updated_at), ArrayParameter(conversations, &C::deadline),
                  ArrayParameter(serialized_rows, &SerializedRow::detail),
                  ArrayParameter(serialized_rows, &SerializedRow::get_integrity_bytes));
}

}  // namespace waybill::db
