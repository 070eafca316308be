#pragma once

#include "gateway/engine/conversation_watcher.hpp"
#include "gateway/engine/documents.hpp"
#include "gateway/engine/partners/rate_limiter.hpp"
#include "gateway/engine/partners/unverified_disk_quota.hpp"
#include "gateway/engine/trading_index.hpp"

// The transport-independent inbound path: validation, duplicate detection, commit, and audit of rejections.
namespace waybill::engine {

// The sender and transaction id of an inbound message, as far as they are known.
struct MessageSource {
  const ResolvedAgreement* route = nullptr;
  Transport transport = Transport::as2;
  std::string transaction_id;
  std::vector<Event> events;
  // The rejected conversation whose input is being reprocessed.
  std::optional<Id> resend_of;
};

// A document from a partner that its transport has authenticated.
struct InboundMessage {
  MessageSource origin;
  // The deduplication key: messages from one partner with the same key are duplicates.
  std::string key;
  std::string operation = std::string(default_operation);
  // The transaction id of the request, if this is a reply.
  std::string in_reply_to;
  bool is_resend = false;
  HashedDocument hashed_document;
  // Every member of the leg except its document.
  Leg leg;
  // The blobs that `leg` refers to.
  std::vector<Blob> blobs;
  // Whether it was signed and encrypted. If nullopt, it is assumed to meet the agreement of `origin`.
  std::optional<SecurityRequirements> protection;
  // From smime::compute_replay_key(); empty if the message had no envelope.
  std::string replay_key;

  // Whether the partner keeps the connection open for the response.
  bool is_synchronous_request() const;
};

// Input that was rejected before it became an InboundMessage, exactly as it was received.
struct RejectedMessage {
  MessageSource origin;
  RejectedFormat format = RejectedFormat::document;
  // Messages with the same key are recorded once. May be empty.
  std::string key;
  HashedDocument hashed_document;
  Fields attributes;
  Fields headers;
  // The storage name of the authenticated sender, if `origin` has no route.
  std::string partner;
};

// Accepts or rejects partners' messages for all transports. Thread-safe. `context` and `conversation_watcher`
// must outlive it.
class InboundService {
 public:
  InboundService(Context& context, ConversationWatcher& conversation_watcher,
                 std::filesystem::path payload_directory)
      : disk_quota(std::move(payload_directory)),
        context_(context),
        conversation_watcher_(conversation_watcher) {}

  // Returns once the message is durable. An error without `retry` is a rejection; audit it with reject().
  Result<CommitResult> accept(const InboundMessage& inbound_message) const;
  Status reject(const InboundMessage& inbound_message, const Error& error) const;
  // Commits a failed conversation that holds `message`, which a resend can reprocess.
  Status store_rejected(const RejectedMessage& message, const Error& error) const;
  // Audits the rejection of an unauthenticated sender. Rate-limited, so that it cannot fill the audit trail.
  void reject_unauthenticated(const MessageSource& origin, const Error& error);
  // Like reject_unauthenticated(), but also stores `message` unless limits::stored_rejection_kib_rate is
  // exceeded.
  void store_unauthenticated(const RejectedMessage& message, const Error& error);

  // Keeps the partner's request open until the private process responds, then sends the result of
  // `render_response`.
  void await_response(Id conversation, const std::shared_ptr<ResponseWriter>& response_writer,
                      std::function<Result<HttpResponse>(const Conversation&)> render_response) const;

  UnverifiedDiskQuota disk_quota;
  LoginThrottle login_throttle;

 private:
  Result<CommitResult> accept_request(const InboundMessage& inbound_message,
                                      const ResolvedAgreement& route) const;
  Result<CommitResult> accept_reply(const InboundMessage& inbound_message,
                                    const ResolvedAgreement& route) const;
  Result<CommitResult> record_duplicate(const InboundMessage& inbound_message,
                                        const Conversation& existing) const;
  bool try_acquire_audit_token(const MessageSource& origin);
  Status commit_rejection(Conversation conversation, const MessageSource& origin, const Error& error,
                          std::vector<Blob> blobs) const;

  Context& context_;
  ConversationWatcher& conversation_watcher_;
  RateLimiter partner_rejection_limiter_{limits::partner_rejection_rate};
  RateLimiter global_rejection_limiter_{limits::global_rejection_rate};
  RateLimiter stored_rejection_limiter_{limits::stored_rejection_kib_rate};
};

// On an HTTP response: the statusCode with which the responder's side ended the conversation.
inline constexpr const char* status_header = "Waybill-Status";
inline constexpr const char* status_message_header = "Waybill-Status-Message";

// Removes the credential and cookie headers, so that the rest can be audited.
Fields without_credentials(Fields headers);
// The 503 response for a server error. `error` is logged, and its message is not disclosed.
HttpResponse make_internal_error_response(const Error& error);
bool is_server_error(const Error& error);

}  // namespace waybill::engine
