#include "db/conversations/edi_writes.hpp"

namespace waybill::db {

void EdiWrites::add_effects(Session& session, Conversation& conversation, Effects& effects) {
  for (auto& key : effects.keys) keys_.emplace_back(conversation.id, std::move(key));
  for (auto& reference : effects.references) references_.emplace_back(conversation.id, std::move(reference));
  if (!effects.control_number_request) return;
  const auto& request = *effects.control_number_request;
  const auto rows = session.execute(R"(
      INSERT INTO edi_counters AS c (pair, interchange, "group")
      VALUES ($1::text, $4::bigint + $2::bigint, $4 + $3::bigint)
      ON CONFLICT (pair) DO UPDATE
      SET interchange = greatest(c.interchange, $4) + $2, "group" = greatest(c."group", $4) + $3
      RETURNING interchange - $2 + 1, "group" - $3 + 1)",
                                    request.pair_key, request.interchange_count, request.group_count,
                                    request.min_control_number - 1);
  auto first_numbers = rows.front();
  conversation.edi->interchange_number = first_numbers.read_int64();
  conversation.edi->group_number = first_numbers.read_int64();
}

void EdiWrites::write(Session& session) const {
  if (!keys_.empty()) {
    const auto keys = std::views::values(keys_);
    session.execute(R"(INSERT INTO business_keys (value, name, conversation)
                   SELECT unnest($1::text[]), unnest($2::text[]), unnest($3::uuid[]))",
                    ArrayParameter(keys, &BusinessKey::value), ArrayParameter(keys, &BusinessKey::name),
                    ArrayParameter(std::views::keys(keys_)));
  }
  if (!references_.empty()) {
    session.execute(R"(INSERT INTO edi_sent (reference, conversation)
                   SELECT unnest($1::text[]), unnest($2::uuid[]) ON CONFLICT DO NOTHING)",
                    ArrayParameter(std::views::values(references_)),
                    ArrayParameter(std::views::keys(references_)));
  }
}

}  // namespace waybill::db
