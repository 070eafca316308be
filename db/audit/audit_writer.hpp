#pragma once

#include "db/audit/audit_mac.hpp"
#include "gateway/model/effects.hpp"

namespace waybill::db {

// The event kind that is appended when the gateway loads a conversation whose row MAC does not match.
inline constexpr std::string_view tampered_event = "tampered";

// Accumulates one transaction's audit writes: MAC-chained events, blobs, and chain heads for the next
// checkpoint. Lives for that transaction, on one thread.
class AuditWriter {
 public:
  explicit AuditWriter(AuditMacCalculator& mac_calculator) : mac_calculator_(mac_calculator) {}

  // `row` must be positioned at c.proof, followed by conversation_columns.
  Conversation load_conversation(Row& row);
  // Appends the events of `effects`, and adds a reference to each blob that is new to the conversation.
  void record_effects(const Conversation& before, Conversation& after, Effects& effects);
  void store_blobs(Id conversation, const std::vector<Blob>& blobs);

  // Returns the value of the column `proof`. Call after all of the conversation's effects are recorded.
  std::string compute_row_integrity(const Conversation& conversation, std::string_view detail);
  void write(Session& session);
  std::map<std::string, int> count_events_by_kind() const;

 private:
  struct Chain {
    RowIntegrity integrity;
    bool is_stored = false;
    bool is_tampered = false;
  };
  struct LinkedEvent {
    Id conversation;
    int position;
    Event event;
    Mac mac;
  };

  void append_event(Chain& chain, Conversation& conversation, const Event& event);
  void add_blob_reference(Chain& chain, Id blob);

  AuditMacCalculator& mac_calculator_;
  std::map<Id, Chain> chains_;
  std::vector<LinkedEvent> events_;
  std::map<Id, const BlobStorage*> blob_storages_;
  std::map<Id, int> added_reference_counts_;
  std::string serialized_heads_;
};

}  // namespace waybill::db
