#pragma once

#include <concepts>

#include "gateway/model/edi_state.hpp"

// The stored JSON keys of a conversation's EDI state. The audit MAC covers them, so none may be renamed.
namespace waybill::db {

// Matches Record and const Record, so that one visit_members() overload serves serialization and parsing.
template <typename T, typename Record>
concept Is = std::same_as<std::remove_const_t<T>, Record>;

void visit_members(Is<BusinessKey> auto& key, auto member) {
  member("name", key.name);
  member("value", key.value);
}

void visit_members(Is<FunctionalAck> auto& ack, auto member) {
  member("verdict", ack.status);
  member("words", ack.description);
  member("report", ack.report);
  member("source", ack.source_conversation);
}

void visit_members(Is<EdiState> auto& state, auto member) {
  member("kind", state.kind);
  member("parent", state.parent);
  member("fields", state.fields);
  member("bare", state.is_unenveloped);
  member("batched", state.is_batched);
  member("interchangeNumber", state.interchange_number);
  member("groupNumber", state.group_number);
  member("progress", state.progress);
  member("members", state.member_ids);
  member("firstSet", state.first_set_index);
  member("sets", state.set_count);
  member("reported", state.is_reported);
  member("acknowledgeWithin", state.ack_timeout);
  member("unanswered", state.unacknowledged);
  member("held", state.deferred_acks);
  member("worst", state.worst_ack);
}

}  // namespace waybill::db
