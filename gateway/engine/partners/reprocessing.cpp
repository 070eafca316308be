#include "gateway/engine/partners/reprocessing.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "gateway/base/limits.hpp"
#include "gateway/engine/file_transfer/files.hpp"
#include "gateway/engine/mail/mail.hpp"
#include "gateway/engine/partners/as2.hpp"
#include "gateway/engine/partners/ezcomm.hpp"
#include "protocols/as2/headers.hpp"
#include "protocols/cms/digest.hpp"

namespace waybill::engine {
namespace {

// The attributes of RejectedFormat::document.
constexpr const char* key_attribute = "key";
constexpr const char* replay_key_attribute = "replayKey";
constexpr const char* in_reply_to_attribute = "inReplyTo";
constexpr const char* signed_attribute = "signed";
constexpr const char* encrypted_attribute = "encrypted";

// A record stored under schema 6 has no Rejection: its attributes follow from the leg and the events.
Fields infer_attributes(const Conversation& rejected, const MessageSource& origin) {
  const auto& leg = *rejected.request;
  auto key = origin.transport == Transport::as2 || origin.transport == Transport::email
                 ? as2::strip_angle_brackets(leg.message_id)
                 : rejected.transaction_id;
  if (origin.transport == Transport::email)
    key = to_hex(cms::compute_digest(Digest::sha256, key + leg.document.get_content_digest()));
  const auto was_verified_as = [&](std::string_view prefix) {
    const bool found = std::ranges::any_of(origin.events, [&](const Event& event) {
      return event.kind == "verified" &&
             (event.detail.starts_with(prefix) || event.detail.contains(fmt::format("; {}", prefix)));
    });
    return found ? "true" : "false";
  };
  return {{key_attribute, key},
          {signed_attribute, was_verified_as("signed")},
          {encrypted_attribute, was_verified_as("encrypted")}};
}

// The first of the pair's agreements that receives by `transport`; InboundService selects among them.
// `rejected` has the current names of its parties.
Result<ResolvedAgreement> find_receiving_route(const TradingIndex& trading_index,
                                               const Conversation& rejected, Transport transport) {
  const auto& partners = trading_index.get_config().partners;
  if (const auto partner = partners.find(rejected.partner); partner != partners.end()) {
    for (const auto& route : trading_index.list_agreements(partner->second)) {
      if (route.host.name == rejected.host && route.find_receive_settings(transport) != nullptr) return route;
    }
  }
  return fail(Code::unknown_partner, fmt::format("no agreement between {} and {} receives by {}",
                                                 rejected.host, rejected.partner, to_string(transport)));
}

Result<CommitResult> reprocess_document(Context& context, const InboundService& inbound_service,
                                        const Conversation& rejected, const Blob& content,
                                        bool overrides_id_conflict) {
  auto origin = WB_TRY(restore_origin(rejected, context.conversation_store));
  const auto route = WB_TRY(
      find_receiving_route(*context.get_trading_index(), context.resolve_names(rejected), origin.transport));
  origin.route = &route;
  const auto attributes =
      rejected.rejection ? rejected.rejection->attributes : infer_attributes(rejected, origin);
  const auto& leg = *rejected.request;
  const auto& document = leg.document;
  InboundMessage inbound_message{
      .origin = std::move(origin),
      .key = attributes.get(key_attribute),
      .operation = rejected.operation,
      .in_reply_to = attributes.get(in_reply_to_attribute),
      .hashed_document = {{content, document.content_type, document.file_name},
                          document.sha256,
                          document.parts_sha256},
      // Omits the negative MDN.
      .leg = {.message_id = leg.message_id,
              .mic = leg.mic,
              .headers = leg.headers,
              .packaged_content = leg.packaged_content,
              .signature_or_framing = leg.signature_or_framing,
              .decline_reason = leg.decline_reason},
      .protection = SecurityRequirements{attributes.get(signed_attribute) == "true",
                                         attributes.get(encrypted_attribute) == "true"},
      .replay_key = attributes.get(replay_key_attribute)};
  if (overrides_id_conflict && rejected.outcome->code == Code::conflict)
    inbound_message.key =
        to_hex(cms::compute_digest(Digest::sha256, inbound_message.key + document.get_content_digest()));
  return inbound_service.accept(inbound_message);
}

}  // namespace

Rejection make_rejection(const InboundMessage& inbound_message) {
  // Truncates to one byte over the limit, so that an oversized id is rejected again.
  constexpr auto max_id_bytes = limits::max_transaction_id_chars + 1;
  const auto protection = inbound_message.protection.value_or(get_min_agreement_requirements(
      inbound_message.origin.route->agreement, inbound_message.origin.transport));
  Fields attributes{{key_attribute, inbound_message.key.substr(0, max_id_bytes)},
                    {signed_attribute, protection.signature ? "true" : "false"},
                    {encrypted_attribute, protection.encryption ? "true" : "false"}};
  attributes.set_unless_empty(replay_key_attribute, inbound_message.replay_key);
  attributes.set_unless_empty(in_reply_to_attribute, inbound_message.in_reply_to.substr(0, max_id_bytes));
  return {RejectedFormat::document, std::move(attributes)};
}

bool is_rejected_inbound(const Conversation& conversation) {
  if (conversation.rejection) return conversation.rejection->format != RejectedFormat::bridge_message;
  // An accepted document has a key, unless it is a resend or a part of an EDI file.
  return conversation.role == Role::responder && conversation.state == State::failed &&
         conversation.request && conversation.key.empty() && !conversation.original_id && !conversation.edi;
}

void mark_reprocessed(Conversation& conversation, Id rejected_id) {
  conversation.is_resend = true;
  conversation.original_id = rejected_id;
  conversation.is_reprocessed = true;
  // The partner's connection is closed, so a synchronous response cannot be delivered.
  if (conversation.role == Role::responder && is_synchronous(conversation))
    conversation.operation_type = OperationType::notify;
}

Event make_reprocessing_event(Id rejected_id) {
  return {"resent", "the rejected input of " + rejected_id.text() + ", checked again"};
}

Result<MessageSource> restore_origin(const Conversation& rejected, ConversationStore& conversation_store) {
  auto events = WB_TRY(conversation_store.list_events(rejected.id));
  std::erase_if(events, [](const Event& event) {
    return event.kind != "received" && event.kind != "verified" && event.kind != "weak-algorithm" &&
           event.kind != "parts-omitted";
  });
  events.insert(events.begin(), make_reprocessing_event(rejected.id));
  return MessageSource{.transport = parse_enum<Transport>(rejected.transport).value(),
                       .transaction_id = rejected.transaction_id,
                       .events = std::move(events),
                       .resend_of = rejected.id};
}

Result<CommitResult> reprocess_inbound(Context& context, const InboundService& inbound_service,
                                       const Conversation& rejected, bool overrides_id_conflict) {
  const auto content = WB_TRY(context.conversation_store.load_blob(rejected.request->document.content));
  switch (rejected.rejection.value_or(Rejection()).format) {
    case RejectedFormat::document:
      return reprocess_document(context, inbound_service, rejected, content, overrides_id_conflict);
    case RejectedFormat::as2_message:
      return reprocess_as2_message(context, inbound_service, rejected, content);
    case RejectedFormat::https_request:
      return reprocess_https_request(context, inbound_service, rejected, content);
    case RejectedFormat::mail:
      return reprocess_mail(context, inbound_service, rejected, content);
    case RejectedFormat::polled_file:
      return reprocess_polled_file(context, inbound_service, rejected, content);
    case RejectedFormat::bridge_message:
      break;
  }
  return fail(Code::internal, "a bridge's message is reprocessed by the publisher, not by the intake");
}

}  // namespace waybill::engine
