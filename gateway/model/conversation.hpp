#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gateway/base/fields.hpp"
#include "gateway/base/time.hpp"
#include "gateway/model/blob.hpp"
#include "gateway/model/edi_state.hpp"
#include "gateway/model/trading_config.hpp"

// The stored state of a conversation. These are value types.
namespace waybill {

enum class Role { initiator, responder, between_processes };
constexpr auto get_enum_names(Role) { return std::array{"initiator", "responder", "private"}; }

enum class State {
  pending,
  awaiting_mdn,
  awaiting_response,
  awaiting_confirmation,
  awaiting_acknowledgment,
  completed,
  failed,
  cancelled
};
constexpr auto get_enum_names(State) {
  return std::array{"pending",
                    "awaiting-receipt",
                    "awaiting-response",
                    "awaiting-confirmation",
                    "awaiting-acknowledgment",
                    "completed",
                    "failed",
                    "cancelled"};
}

struct StoredDocument {
  BlobRef content;
  std::string content_type;
  std::string file_name;
  // In hexadecimal.
  std::string sha256;
  // For a multipart document, the digest of its parts' digests.
  std::string parts_sha256;

  // Equal for documents with the same content.
  const std::string& get_content_digest() const { return parts_sha256.empty() ? sha256 : parts_sha256; }
};

// An MDN's headers and body, as transmitted.
struct StoredMdn {
  Fields headers;
  BlobRef body;
};

// SHA-256 fingerprints of the configuration with which an outbound message was packaged.
struct PackagingFingerprints {
  std::string settings;
  // Empty if the message is not signed, or not encrypted.
  std::string signer_certificate;
  std::string recipient_certificate;
};

// The transfer of one document: a conversation's request or its response.
struct Leg {
  StoredDocument document;
  std::string message_id;
  std::string mic;
  // The transport headers, or the fields of a message between private processes.
  Fields headers;
  // Outbound: the content and the framing of the stored message. Inbound: the signed part and its signature.
  std::optional<BlobRef> packaged_content;
  std::optional<BlobRef> signature_or_framing;
  std::optional<StoredMdn> mdn;
  // The destination of the gateway's asynchronous MDN for this leg.
  std::string mdn_url;
  // Set on a response that declines its request.
  std::optional<Error> decline_reason;
  std::optional<Time> first_attempt_at;
  std::optional<Error> last_failure;
  std::optional<PackagingFingerprints> packaging;
  // The MICs of packagings that were discarded after an attempt, which the partner may have received.
  std::vector<std::string> previous_mics;
};

// What a rejected conversation stores as its document. Only `document` is authenticated and unwrapped.
enum class RejectedFormat { document, as2_message, https_request, mail, polled_file, bridge_message };
constexpr auto get_enum_names(RejectedFormat) {
  return std::array{"document", "as2-message", "https-request", "mail", "polled-file", "bridge-message"};
}

// What a resend needs, besides the stored document, to run a rejected input through its checks again.
struct Rejection {
  RejectedFormat format = RejectedFormat::document;
  // Specific to the format.
  Fields attributes;
};

struct Conversation {
  Id id = Id::make();
  Role role = Role::initiator;
  State state = State::pending;
  // The idempotency key: two new conversations with the same key are stored as one. Empty disables
  // deduplication.
  std::string key;
  // A second unique key, with the same effect: the fingerprint of an inbound S/MIME envelope.
  std::string replay_key;

  std::string standard;
  std::string host;
  std::string partner;
  std::string transport;
  std::string operation;
  OperationType operation_type = OperationType::notify;
  // Only between private processes.
  std::string subject;
  std::string transaction_id;
  std::string closure;
  // The initiator's JMSCorrelationID.
  std::string correlation_id;

  // Unset if the message was rejected before it could be read.
  std::optional<Leg> request;
  std::optional<Leg> response;
  // Code::ok for success. Set once the outcome has been published to the private process.
  std::optional<Error> outcome;

  Time created_at;
  Time updated_at;
  // The time at which the current wait times out.
  std::optional<Time> deadline;
  // The publisher's timeLimit: the request is not sent after this.
  std::optional<Time> send_deadline;
  Duration reply_timeout{};

  // The partner sent the same content shortly before.
  bool is_duplicate = false;
  // An admin of the host or of the partner resent the document.
  bool is_resend = false;
  std::optional<Id> original_id;
  // The conversation `original_id` was rejected, so this is the first time that its input is accepted.
  bool is_reprocessed = false;
  std::optional<Rejection> rejection;

  // Deliveries of the request to certified listeners.
  int unconfirmed_count = 0;
  int confirmed_count = 0;
  int event_count = 0;

  // The first few; Effects::keys indexes them all.
  std::vector<BusinessKey> keys;
  std::optional<EdiState> edi;

  bool has_ended() const {
    return state == State::completed || state == State::failed || state == State::cancelled;
  }
  std::optional<Leg>& get_outbound_leg() { return role == Role::responder ? response : request; }
  const std::optional<Leg>& get_outbound_leg() const { return role == Role::responder ? response : request; }
  std::optional<Leg>& get_inbound_leg() { return role == Role::responder ? request : response; }
  const std::optional<Leg>& get_inbound_leg() const { return role == Role::responder ? request : response; }
};

// One entry in a conversation's audit trail.
struct Event {
  std::string kind;
  std::string detail;
  Time timestamp;
};

}  // namespace waybill
