#include "db/messaging/delivery_writes.hpp"

#include "db/conversations/conversation_json.hpp"

namespace waybill::db {

std::string build_delivery_update_sql(const std::string& statement) {
  return "WITH d AS (" + statement + R"( RETURNING d.*)
      SELECT d.listener, d.sequence, d.attempt, l.name, l.kind, d.worker, d.conversation, m.subject, d.reason,
             d.tracked, d.parked
      FROM d JOIN listeners l ON l.id = d.listener JOIN messages m ON m.id = d.message)";
}

std::vector<DeliveryUpdate> read_delivery_updates(const Rows& rows, DeliveryUpdate::Outcome outcome) {
  return rows.map([outcome](Row& row) {
    DeliveryUpdate update{outcome,           {row.read_int64(), row.read_int64(), row.read_int()},
                          row.read_string(), row.read_enum<ListenerKind>(),
                          row.read_string(), row.read_id(),
                          row.read_string(), row.read_string(),
                          row.read_bool(),   row.read_bool()};
    // RETURNING yields the row's values after the UPDATE.
    if (outcome == DeliveryUpdate::Outcome::rejected && std::exchange(update.was_parked, false))
      update.outcome = DeliveryUpdate::Outcome::parked;
    return update;
  });
}

void DeliveryWrites::publish(Id conversation, Message message) {
  const auto targets = routing_cache_.find_targets(session_, message);
  if (targets.empty()) return;
  for (const auto [listener, kind] : targets) {
    auto& delta = counter_deltas_[listener];
    ++delta.backlog_count;
    PendingDelivery delivery{listener, ++delta.added_count, message.id, conversation, false, std::nullopt};
    if (kind == ListenerKind::reliable) {
      delivery.expires_at = now_ + messaging_.reliable_buffer_duration;
    } else if (kind != ListenerKind::tap) {
      delivery.is_tracked = message.is_tracked;
      delivery.expires_at = message.expires_at;
    }
    pending_deliveries_.push_back(delivery);
  }
  pending_messages_.push_back({conversation, std::move(message)});
}

void DeliveryWrites::update_counters(const DeliveryUpdate& update) {
  using Outcome = DeliveryUpdate::Outcome;
  auto& delta = counter_deltas_[update.id.listener];
  if (update.outcome == Outcome::rejected || update.outcome == Outcome::rescheduled) return;
  if (update.outcome == Outcome::parked || update.outcome == Outcome::replayed) {
    const int parked_delta = update.outcome == Outcome::parked ? 1 : -1;
    delta.parked_count += parked_delta;
    delta.backlog_count -= parked_delta;
    return;
  }
  --(update.was_parked ? delta.parked_count : delta.backlog_count);
  if (update.outcome == Outcome::expired && update.kind == ListenerKind::reliable) ++delta.lost_count;
}

void DeliveryWrites::withdraw(Id conversation) {
  static const auto sql =
      build_delivery_update_sql("DELETE FROM deliveries d WHERE conversation = $1::uuid AND tracked");
  for (const auto& update :
       read_delivery_updates(session_.execute(sql, conversation), DeliveryUpdate::Outcome::withdrawn))
    update_counters(update);
}

std::vector<std::int64_t> DeliveryWrites::write() {
  const auto last_sequences = update_listeners();
  for (auto& delivery : pending_deliveries_)
    delivery.sequence +=
        last_sequences.at(delivery.listener) - counter_deltas_.at(delivery.listener).added_count;
  if (!pending_messages_.empty()) insert_messages();
  const auto listeners = std::views::keys(counter_deltas_);
  return {listeners.begin(), listeners.end()};
}

// The row lock of this UPDATE makes a listener's sequence numbers commit in order, across all nodes.
std::map<std::int64_t, std::int64_t> DeliveryWrites::update_listeners() {
  auto nonzero_deltas = counter_deltas_;
  std::erase_if(nonzero_deltas, [](const auto& entry) {
    return entry.second.added_count == 0 && entry.second.backlog_count == 0 && entry.second.parked_count == 0;
  });
  std::map<std::int64_t, std::int64_t> last_sequences;
  if (nonzero_deltas.empty()) return last_sequences;
  const auto deltas = std::views::values(nonzero_deltas);
  const auto rows = session_.execute(R"(
      UPDATE listeners l
      SET last_sequence = l.last_sequence + t.added, backlog = l.backlog + t.backlog, parked = l.parked + t.parked,
          lost = l.lost + t.lost,
          congested = l.kind = 'certified'
            AND l.backlog + t.backlog > CASE WHEN l.congested THEN $7::bigint ELSE $6::bigint - 1 END
      FROM (SELECT unnest($1::bigint[]), unnest($2::bigint[]), unnest($3::bigint[]), unnest($4::bigint[]),
                   unnest($5::bigint[])) t (id, added, backlog, parked, lost)
      WHERE l.id = t.id RETURNING l.id, l.last_sequence)",
                                     ArrayParameter(std::views::keys(nonzero_deltas)),
                                     ArrayParameter(deltas, &ListenerCounterDelta::added_count),
                                     ArrayParameter(deltas, &ListenerCounterDelta::backlog_count),
                                     ArrayParameter(deltas, &ListenerCounterDelta::parked_count),
                                     ArrayParameter(deltas, &ListenerCounterDelta::lost_count),
                                     messaging_.high_watermark, messaging_.low_watermark);
  for (auto row : rows) {
    const auto listener = row.read_int64();
    last_sequences[listener] = row.read_int64();
  }
  return last_sequences;
}

void DeliveryWrites::insert_messages() {
  const auto messages = pending_messages_ | std::views::transform(&PendingMessage::message);
  const auto get_payload_ref = [](const Message& message) { return message.payload.value_or(BlobRef{}); };
  session_.execute(
      R"(
      WITH stored AS (
        INSERT INTO messages (id, conversation, subject, fields, payload, payload_offset, payload_size)
        SELECT unnest($1::uuid[]), unnest($2::uuid[]), unnest($3::text[]), unnest($4::text[])::json,
               unnest($5::uuid[]), unnest($6::bigint[]), unnest($7::bigint[]))
      INSERT INTO deliveries (listener, sequence, message, conversation, tracked, expires_at, available_at)
      SELECT unnest($8::bigint[]), unnest($9::bigint[]), unnest($10::uuid[]), unnest($11::uuid[]),
             unnest($12::boolean[]), unnest($13::timestamptz[]), '-infinity')",
      ArrayParameter(messages, &Message::id),
      ArrayParameter(pending_messages_, &PendingMessage::conversation),
      ArrayParameter(messages, &Message::subject),
      ArrayParameter(messages, [](const Message& m) { return TrustedText{serialize_fields(m.fields)}; }),
      ArrayParameter(
          messages,
          [](const Message& m) { return m.payload.transform([](const BlobRef& ref) { return ref.id; }); }),
      ArrayParameter(messages,
                     [&](const Message& m) { return static_cast<std::int64_t>(get_payload_ref(m).offset); }),
      ArrayParameter(messages,
                     [&](const Message& m) { return static_cast<std::int64_t>(get_payload_ref(m).size); }),
      ArrayParameter(pending_deliveries_, &PendingDelivery::listener),
      ArrayParameter(pending_deliveries_, &PendingDelivery::sequence),
      ArrayParameter(pending_deliveries_, &PendingDelivery::message),
      ArrayParameter(pending_deliveries_, &PendingDelivery::conversation),
      ArrayParameter(pending_deliveries_, &PendingDelivery::is_tracked),
      ArrayParameter(pending_deliveries_, &PendingDelivery::expires_at));
}

}  // namespace waybill::db
