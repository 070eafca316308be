#pragma once

#include "gateway/engine/context.hpp"

namespace waybill::engine {

struct PublishResult {
  Id conversation;
  std::string transaction_id;
  // The message was already committed, so this call had no effect.
  bool is_duplicate = false;
};

// Waits for the commit.
using PendingPublish = std::move_only_function<Result<PublishResult>()>;

struct BridgeMessage {
  Fields fields;
  Stream body;
};

// Decodes a message in the format of the named bridge, and resolves its payloadUrl or inputFile.
using BridgeDecoder = std::function<Result<BridgeMessage>(const std::string& bridge, Suffix, BridgeMessage)>;

// Whether a partner's queue that is over its high watermark rejects new requests.
enum class WatermarkMode { enforce, ignore };

class InboundService;

// Publishes, resends and cancels on behalf of private processes and admins. Copyable; `context` and
// `inbound_service` must outlive it.
class Publisher {
 public:
  Publisher(Context& context, const InboundService& inbound_service)
      : context_(context), inbound_service_(inbound_service) {}

  Publisher copy_with_watermark_mode(WatermarkMode watermark_mode) const {
    auto copy = *this;
    copy.watermark_mode_ = watermark_mode;
    return copy;
  }

  // Call before any resend.
  void set_bridge_decoder(BridgeDecoder decoder) { decode_bridge_message_ = std::move(decoder); }

  // Reads the body and returns before the commit, so that one caller's messages can share one.
  Result<PendingPublish> submit(const std::string& subject, const Fields& fields, Source& body) const;
  Result<PublishResult> publish(const std::string& subject, const Fields& fields, Source& body) const;

  // Of all calls for one conversation with `is_idempotent`, only the first sends anything. Rejected input is
  // validated again, and is accepted at most once however often it is resent.
  Result<PublishResult> resend(Id conversation, bool is_idempotent = false) const;
  Result<Conversation> cancel(Id conversation) const;

 private:
  // `rejected_id` is the conversation that is being reprocessed, if any.
  Result<PendingPublish> submit_message(const std::string& subject, const Fields& fields, Source& body,
                                        std::optional<Id> rejected_id) const;
  Result<PendingPublish> submit_request(const std::string& standard, const Fields& fields, Source& body,
                                        std::optional<Id> rejected_id) const;
  Result<PendingPublish> submit_response(const std::string& standard, const Fields& fields,
                                         Source& body) const;
  Result<PendingPublish> submit_private(const std::string& subject, const Fields& fields, Source& body) const;
  PendingPublish open_conversation(Conversation conversation,
                                   std::function<void(Transition&)> transition_handler,
                                   std::vector<Blob> blobs) const;
  Result<PublishResult> resend_document(const Conversation& original, bool is_idempotent) const;
  Result<PublishResult> reprocess_bridge_message(const Conversation& rejected) const;
  static Result<std::optional<Duration>> parse_time_limit(const Fields& fields);
  static Result<const SendSettings*> get_send_settings(const ResolvedAgreement& resolved);

  Context& context_;
  const InboundService& inbound_service_;
  BridgeDecoder decode_bridge_message_;
  WatermarkMode watermark_mode_ = WatermarkMode::enforce;
};

}  // namespace waybill::engine
