#include "db/audit/audit_writer.hpp"

#include <algorithm>

#include "db/conversations/conversation_rows.hpp"

namespace waybill::db {
namespace {

std::vector<Id> list_referenced_blobs(const Conversation& conversation) {
  std::vector<Id> ids;
  const auto add_id = [&](const std::optional<BlobRef>& ref) {
    if (ref && ref->id != Id()) ids.push_back(ref->id);
  };
  for (const auto* leg : {&conversation.request, &conversation.response}) {
    if (!*leg) continue;
    add_id((*leg)->document.content);
    add_id((*leg)->packaged_content);
    add_id((*leg)->signature_or_framing);
    if ((*leg)->mdn) add_id((*leg)->mdn->body);
  }
  if (!conversation.edi) return ids;
  for (const auto& ack : conversation.edi->deferred_acks) add_id(ack.report);
  if (conversation.edi->worst_ack) add_id(conversation.edi->worst_ack->report);
  return ids;
}

}  // namespace

Conversation AuditWriter::load_conversation(Row& row) {
  Chain chain{RowIntegrity::read(row), true};
  chain.is_tampered =
      mac_calculator_.compute_row_mac(serialize_row_for_mac(row), chain.integrity) != chain.integrity.mac;
  auto conversation = read_conversation(row);
  chains_.emplace(conversation.id, std::move(chain));
  return conversation;
}

void AuditWriter::record_effects(const Conversation& before, Conversation& after, Effects& effects) {
  auto& chain = chains_[after.id];
  // The row is about to get a new MAC, which must not hide the tampering.
  if (std::exchange(chain.is_tampered, false)) {
    append_event(
        chain, after,
        {std::string(tampered_event), "this record had been changed in the database", after.updated_at});
  }
  for (const auto& event : effects.events) append_event(chain, after, event);
  // A blob that `before` refers to but the integrity record no longer lists was removed by retention.
  const auto previous_blobs = chain.is_stored ? list_referenced_blobs(before) : std::vector<Id>();
  for (const auto blob : list_referenced_blobs(after)) {
    if (std::ranges::find(previous_blobs, blob) == previous_blobs.end()) add_blob_reference(chain, blob);
  }
  for (const auto& message : effects.messages) {
    if (message.payload && message.payload->id != Id()) add_blob_reference(chain, message.payload->id);
  }
}

void AuditWriter::store_blobs(Id conversation, const std::vector<Blob>& blobs) {
  for (const auto& blob : blobs) {
    blob_storages_.emplace(blob.get_ref().id, &blob.get_storage());
    add_blob_reference(chains_.at(conversation), blob.get_ref().id);
  }
}

void AuditWriter::append_event(Chain& chain, Conversation& conversation, const Event& event) {
  Event sanitized_event{escape_unprintable(event.kind), escape_unprintable(event.detail), event.timestamp};
  const int position = ++conversation.event_count;
  chain.integrity.last_event_mac = mac_calculator_.compute_event_mac(
      chain.integrity.last_event_mac, conversation.id, position, sanitized_event);
  events_.push_back({conversation.id, position, std::move(sanitized_event), chain.integrity.last_event_mac});
}

void AuditWriter::add_blob_reference(Chain& chain, Id blob) {
  auto& blob_ids = chain.integrity.blobs;
  const auto insertion_point = std::ranges::lower_bound(blob_ids, blob);
  if (insertion_point != blob_ids.end() && *insertion_point == blob) return;
  blob_ids.insert(insertion_point, blob);
  ++added_reference_counts_[blob];
}

std::string AuditWriter::compute_row_integrity(const Conversation& conversation, std::string_view detail) {
  auto& integrity = chains_.at(conversation.id).integrity;
  integrity.mac = mac_calculator_.compute_row_mac(serialize_row_for_mac(conversation, detail), integrity);
  ChainHead{conversation.id, conversation.event_count, integrity.last_event_mac}.append_to(serialized_heads_);
  return integrity.serialize();
}

void AuditWriter::write(Session& session) {
  struct NewBlobRow {
    Id id;
    int reference_count;
    std::optional<Bytes> data;
    Mac mac;
  };
  if (events_.empty()) return;
  std::vector<NewBlobRow> new_blobs;
  std::map<Id, int> shared_blob_counts;
  for (const auto& [id, reference_count] : added_reference_counts_) {
    const auto storage = blob_storages_.find(id);
    if (storage == blob_storages_.end()) {
      shared_blob_counts.emplace(id, reference_count);
      continue;
    }
    const auto data = storage->second->get_inline_bytes();
    new_blobs.push_back({id, reference_count, data.transform([](auto bytes) { return Bytes{bytes}; }),
                         mac_calculator_.compute_blob_mac(id, data ? compute_raw_sha256(*data) : "")});
  }
  const auto events = events_ | std::views::transform(&LinkedEvent::event);
  session.execute(
      R"(
      WITH stored AS (
        INSERT INTO blobs AS b (id, users, data, mark)
        SELECT unnest($1::uuid[]), unnest($2::int[]), unnest($3::bytea[]), unnest($4::bytea[])
        ON CONFLICT (id) DO UPDATE SET users = b.users + excluded.users),
      noted AS (INSERT INTO unsealed (heads) VALUES ($5::bytea))
      INSERT INTO events (conversation, position, at, kind, detail, link)
      SELECT unnest($6::uuid[]), unnest($7::int[]), unnest($8::timestamptz[]), unnest($9::text[]),
             unnest($10::text[]), unnest($11::bytea[]))",
      ArrayParameter(new_blobs, &NewBlobRow::id), ArrayParameter(new_blobs, &NewBlobRow::reference_count),
      ArrayParameter(new_blobs, &NewBlobRow::data),
      ArrayParameter(new_blobs, [](const NewBlobRow& blob) { return to_bytes(blob.mac); }),
      Bytes{serialized_heads_}, ArrayParameter(events_, &LinkedEvent::conversation),
      ArrayParameter(events_, &LinkedEvent::position), ArrayParameter(events, &Event::timestamp),
      ArrayParameter(events, &Event::kind),
      ArrayParameter(events, [](const Event& event) { return TrustedText{event.detail}; }),
      ArrayParameter(events_, [](const LinkedEvent& linked_event) { return to_bytes(linked_event.mac); }));
  // Only a resend, or a part of an EDI file, uses another conversation's blob.
  if (shared_blob_counts.empty()) return;
  session.execute(R"(UPDATE blobs b SET users = b.users + n.users
                 FROM (SELECT unnest($1::uuid[]), unnest($2::int[])) n (id, users) WHERE b.id = n.id)",
                  ArrayParameter(std::views::keys(shared_blob_counts)),
                  ArrayParameter(std::views::values(shared_blob_counts)));
}

std::map<std::string, int> AuditWriter::count_events_by_kind() const {
  std::map<std::string, int> counts;
  for (const auto& linked_event : events_) ++counts[linked_event.event.kind];
  return counts;
}

}  // namespace waybill::db
