#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gateway/base/fields.hpp"
#include "gateway/base/time.hpp"
#include "gateway/model/blob.hpp"

// The additional state of a conversation under an EDI agreement.
namespace waybill {

// An order, invoice or shipment number by which a conversation can be found.
struct BusinessKey {
  std::string name;
  std::string value;

  auto operator<=>(const BusinessKey&) const = default;
};

// From best to worst.
enum class AckStatus { accepted, accepted_with_errors, rejected };
constexpr auto get_enum_names(AckStatus) {
  return std::array{"accepted", "accepted-with-errors", "rejected"};
}

// The result that one of the partner's acknowledgments reports for a request.
struct FunctionalAck {
  AckStatus status = AckStatus::accepted;
  std::string description;
  // The status of each transaction set, as JSON.
  BlobRef report;
  // The conversation in which the acknowledgment was received.
  Id source_conversation;
};

enum class EdiKind {
  // A document that a private process published.
  request,
  // The interchange that carries several requests.
  batch,
  // A file from a partner, as received.
  file,
  // A part of a file that is delivered to the listeners.
  set,
  // The gateway's acknowledgment of one interchange of a file.
  acknowledgment,
};
constexpr auto get_enum_names(EdiKind) {
  return std::array{"request", "batch", "file", "set", "acknowledgment"};
}

struct EdiState {
  EdiKind kind = EdiKind::request;
  // The file of a set or an acknowledgment; the batch of a request.
  std::optional<Id> parent;
  // Type, version and control numbers, for its messages.
  Fields fields;

  // The document has no envelope yet.
  bool is_unenveloped = false;
  bool is_batched = false;
  // The first control numbers reserved for the conversation, before wraparound. Zero if none are reserved.
  std::int64_t interchange_number = 0;
  std::int64_t group_number = 0;
  // How much of a file has been processed.
  std::int64_t progress = 0;
  // For a batch, its requests. For a batched request, the range of its sets within the batch.
  std::vector<Id> member_ids;
  std::int64_t first_set_index = 0;
  std::int64_t set_count = 0;

  // INITIATOR.RESPONSE has been published.
  bool is_reported = false;
  // Zero if no acknowledgment is expected.
  Duration ack_timeout{};
  // The groups or interchanges that the partner has yet to acknowledge.
  std::vector<std::string> unacknowledged;
  // Acknowledgments received before the transport confirmed delivery.
  std::vector<FunctionalAck> deferred_acks;
  std::optional<FunctionalAck> worst_ack;
};

// Reserves control numbers for a pair of parties, and stores the first of each range in the conversation's
// EdiState.
struct ControlNumberRequest {
  std::string pair_key;
  std::int64_t interchange_count = 0;
  std::int64_t group_count = 0;
  std::int64_t min_control_number = 1;
};

}  // namespace waybill
