#include "gateway/engine/partners/smime_packaging.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "gateway/engine/partners/repackaging.hpp"
#include "protocols/cms/cek_replay_guard.hpp"
#include "protocols/smime/pack.hpp"

namespace waybill::engine {
namespace {

constexpr std::string_view message_id_domain = "@waybill";

void add_weak_algorithm_events(std::vector<Event>& events, std::optional<Digest> digest,
                               std::optional<Cipher> cipher) {
  if (digest == Digest::sha1)
    events.push_back({"weak-algorithm", "signed with SHA-1; agree on SHA-256 with the partner"});
  if (cipher == Cipher::des3_cbc)
    events.push_back({"weak-algorithm", "encrypted with 3DES; agree on AES with the partner"});
}

Fields make_signed_headers(const Conversation& conversation, const std::string& message_id) {
  const auto& leg = *conversation.get_outbound_leg();
  Fields signed_headers{{label::message_id, as2::strip_angle_brackets(message_id)}};
  if (conversation.operation != default_operation)
    signed_headers.add(label::operation, conversation.operation);
  if (conversation.role == Role::initiator) {
    signed_headers.add(label::transaction, conversation.transaction_id);
    if (conversation.is_resend) signed_headers.add(label::resend, "true");
    return signed_headers;
  }
  signed_headers.add(label::in_reply_to, conversation.transaction_id);
  if (is_synchronous(conversation))
    signed_headers.set_unless_empty(label::received_mic, conversation.request->mic);
  if (leg.decline_reason) {
    signed_headers.add(status_header, std::to_string(std::to_underlying(leg.decline_reason->code)));
    signed_headers.add(status_message_header, leg.decline_reason->message);
  }
  return signed_headers;
}

std::vector<Event> make_packaging_events(const Leg& leg, const SmimeOptions& smime_options,
                                         const smime::PackingKeys& keys) {
  std::vector<std::string> descriptions{"Message-ID " + leg.message_id};
  if (smime_options.compress != Compression::none) descriptions.emplace_back("compressed");
  if (smime_options.sign)
    descriptions.push_back(fmt::format("signed with {} by {}", to_string(*smime_options.sign),
                                       keys.signer->certificate.get_description()));
  if (smime_options.encrypt)
    descriptions.push_back(fmt::format("encrypted with {} to {}", to_string(*smime_options.encrypt),
                                       keys.recipient->get_description()));
  std::vector<Event> events{{"packed", join(descriptions, "; ") + "; MIC " + leg.mic}};
  add_weak_algorithm_events(events, smime_options.sign, smime_options.encrypt);
  return events;
}

Result<smime::StoredMessage> load_stored_message(const Leg& leg, ConversationStore& conversation_store) {
  auto content = WB_TRY(conversation_store.load_blob(*leg.packaged_content));
  auto framing = WB_TRY(conversation_store.load_blob(*leg.signature_or_framing));
  return smime::StoredMessage{leg.headers, std::move(content), std::move(framing)};
}

Result<PackagedMessage> make_packaged_message(Conversation conversation,
                                              const smime::StoredMessage& stored_message) {
  auto body = WB_TRY(smime::get_wire_body(stored_message));
  auto headers = conversation.get_outbound_leg()->headers;
  return PackagedMessage{std::move(conversation), std::move(headers), std::move(body)};
}

Result<PackagedMessage> load_packaged_message(const Conversation& conversation,
                                              ConversationStore& conversation_store) {
  if (!conversation.get_outbound_leg()->signature_or_framing)
    return fail(Code::cancelled, "the conversation ended before anything was sent");
  const auto stored_message =
      WB_TRY(load_stored_message(*conversation.get_outbound_leg(), conversation_store));
  return make_packaged_message(conversation, stored_message);
}

std::string describe_protection(const smime::UnpackedMessage& message) {
  std::vector<std::string> descriptions;
  if (const auto& decryption = message.decryption) {
    descriptions.push_back(fmt::format("encrypted with {} to {}", to_string(decryption->cipher),
                                       decryption->recipient.get_description()));
  }
  if (message.verified_signature)
    descriptions.push_back(fmt::format("signed with {} by {}", to_string(message.verified_signature->digest),
                                       message.verified_signature->signer.get_description()));
  if (descriptions.empty()) descriptions.emplace_back("neither signed nor encrypted");
  if (message.is_compressed) descriptions.emplace_back("compressed");
  return join(descriptions, "; ");
}

void add_weak_algorithm_events(std::vector<Event>& events, const smime::UnpackedMessage& message) {
  add_weak_algorithm_events(
      events, message.verified_signature.transform([](const auto& signature) { return signature.digest; }),
      message.decryption.transform([](const auto& decryption) { return decryption.cipher; }));
}

}  // namespace

Result<PackagedMessage> package_document(
    Context& context, const Conversation& conversation, const ResolvedAgreement& route,
    const SmimeOptions& smime_options, const std::function<Fields(const std::string&)>& make_headers,
    const std::function<Result<mime::Document>(const mime::Document&)>& prepare_document) {
  auto leg = *conversation.get_outbound_leg();
  if (leg.signature_or_framing) return load_packaged_message(conversation, context.conversation_store);
  const auto current_time = get_wall_time();
  smime::PackingKeys keys;
  if (smime_options.sign) keys.signer = WB_TRY(route.get_signing_identity(current_time));
  if (smime_options.encrypt) keys.recipient = WB_TRY(route.get_encryption_certificate(current_time));
  leg.message_id = fmt::format("<{}{}>", conversation.id.text(), message_id_domain);
  auto document = WB_TRY(load_document(leg.document, context.conversation_store));
  if (prepare_document) document = WB_TRY(prepare_document(document));
  const auto packed = WB_TRY(smime::pack_message(document, make_signed_headers(conversation, leg.message_id),
                                                 smime_options, keys, current_time, context.blob_store));
  const auto& stored_message = packed.stored_message;
  leg.mic = packed.mic.to_header_value();
  leg.headers = make_headers(leg.message_id);
  leg.headers.set_all(stored_message.headers);
  leg.packaged_content = stored_message.content.get_ref();
  leg.signature_or_framing = stored_message.framing.get_ref();
  leg.packaging = compute_packaging_fingerprints(route, keys);
  std::vector<Blob> blobs{stored_message.framing};
  if (stored_message.content.get_ref().id != leg.document.content.id) blobs.push_back(stored_message.content);
  const auto events = make_packaging_events(leg, smime_options, keys);
  auto updated_conversation = WB_TRY(context.commit_transition(
      conversation.id,
      [&](Transition& transition) { state_machine::handle_packaged(transition, leg, events); },
      std::move(blobs)));
  if (updated_conversation.get_outbound_leg()->signature_or_framing != leg.signature_or_framing)
    return load_packaged_message(updated_conversation, context.conversation_store);
  return make_packaged_message(std::move(updated_conversation), stored_message);
}

std::optional<Id> parse_conversation_id_from_message_id(std::string_view message_id) {
  return Id::parse(split(as2::strip_angle_brackets(message_id), '@').front());
}

Result<smime::UnpackedMessage> unpackage_message(const Fields& headers, Source& body,
                                                 const ResolvedAgreement& route,
                                                 SecurityRequirements requirements, Digest mic_digest,
                                                 BlobStore& store) {
  static cms::CekReplayGuard replay_guard;
  auto keys = WB_TRY(route.get_unpacking_keys());
  keys.replay_guard = &replay_guard;
  const auto content_type = to_lowercase(trim(headers.get("Content-Type")));
  const bool may_be_mdn = content_type.starts_with("multipart/") || content_type.starts_with("message/");
  auto message = WB_TRY(smime::unpack_message(headers, body, keys,
                                              may_be_mdn ? SecurityRequirements{false, false} : requirements,
                                              mic_digest, get_wall_time(), store));
  const char* missing_protection = requirements.signature && !message.verified_signature ? "signed"
                                   : requirements.encryption && !message.decryption      ? "encrypted"
                                                                                         : nullptr;
  if (missing_protection == nullptr || as2::is_mdn(message)) return message;
  return fail(Code::insufficient_security, fmt::format("it is not {}, as the agreement with {} requires",
                                                       missing_protection, route.partner.name));
}

std::string get_public_error_text(const Error& error) {
  switch (error.code) {
    case Code::decrypt:
      return "the message could not be decrypted";
    case Code::signature:
      return "the signature is not that of the sender's configured certificate";
    case Code::integrity:
      return "the content does not match its signature";
    case Code::decompress:
      return "the message could not be decompressed";
    case Code::insufficient_security:
      return "the message is not signed and encrypted as agreed";
    case Code::too_large:
      return "the message is over a limit of size";
    case Code::truncated:
      return "the body was truncated";
    case Code::mime:
      return "the message is not well-formed MIME";
    default:
      return "the message could not be processed";
  }
}

std::string get_sender_error_text(const smime::UnpackedMessage& message, const Error& error) {
  const bool is_malleable =
      message.decryption && !cms::is_gcm(message.decryption->cipher) && !message.verified_signature;
  return is_malleable ? get_public_error_text(error) : error.message;
}

Result<InboundMessage> make_inbound_message(const smime::UnpackedMessage& message, MessageSource origin,
                                            const std::string& message_id, const Fields& headers) {
  const auto& signed_headers = message.headers;
  InboundMessage inbound_message{.origin = std::move(origin),
                                 .key = signed_headers.get(label::message_id),
                                 .in_reply_to = signed_headers.get(label::in_reply_to),
                                 .is_resend = signed_headers.get(label::resend) == "true"};
  // A signed message id prevents replaying a captured message under a new Message-ID.
  if (inbound_message.key.empty()) inbound_message.key = as2::strip_angle_brackets(message_id);
  inbound_message.origin.transaction_id =
      signed_headers.find(label::transaction).value_or(inbound_message.key);
  inbound_message.operation = signed_headers.find(label::operation).value_or(default_operation);
  inbound_message.hashed_document = WB_TRY(store_and_hash(message.document));
  inbound_message.protection =
      SecurityRequirements{message.verified_signature.has_value(), message.decryption.has_value()};
  inbound_message.replay_key = smime::compute_replay_key(message);
  auto& leg = inbound_message.leg;
  leg = {.message_id = message_id,
         .mic = message.mic.to_header_value(),
         .headers = without_credentials(headers)};
  leg.decline_reason =
      parse_decline_reason(signed_headers.get(status_header), signed_headers.get(status_message_header))
          .value_or(std::nullopt);
  if (message.verified_signature) {
    leg.packaged_content = message.verified_signature->signed_part.get_ref();
    leg.signature_or_framing = message.verified_signature->signature.get_ref();
    inbound_message.blobs = {message.verified_signature->signed_part, message.verified_signature->signature};
  }
  inbound_message.origin.events.push_back({"verified", describe_protection(message) + "; MIC " + leg.mic});
  add_weak_algorithm_events(inbound_message.origin.events, message);
  return inbound_message;
}

Status check_mic(const Leg& sent_leg, const std::optional<smime::Mic>& reported_mic,
                 ConversationStore& conversation_store) {
  if (!reported_mic)
    return fail(Code::receipt_mismatch,
                "the receipt has no MIC that can be checked, so it does not prove what was received");
  const auto expected_mic = smime::Mic::parse(sent_leg.mic).value();
  const auto matches_reported_mic = [&](const std::string& mic) {
    return smime::Mic::parse(mic) == reported_mic;
  };
  if (expected_mic == *reported_mic || std::ranges::any_of(sent_leg.previous_mics, matches_reported_mic))
    return {};
  const auto stored_message = WB_TRY(load_stored_message(sent_leg, conversation_store));
  return smime::check_mic(stored_message, expected_mic, *reported_mic);
}

Result<state_machine::SendResult> verify_mdn(const smime::UnpackedMessage& message,
                                             const Conversation& conversation,
                                             const std::string& partner_name, bool requires_signature,
                                             ConversationStore& conversation_store) {
  const auto mdn = WB_TRY(as2::parse_mdn(message));
  const auto& sent_leg = *conversation.get_outbound_leg();
  const auto disposition_text =
      quote(mdn.disposition) + (mdn.explanation.empty() ? "" : ", explained as " + quote(mdn.explanation));
  if (requires_signature && !message.verified_signature) {
    if (!mdn.is_delivered)
      return fail(Code::negative_receipt,
                  partner_name + " refused it, in an unsigned receipt: " + disposition_text);
    return fail(Code::signature, "the receipt is not signed, and a signed one was asked for");
  }
  if (as2::strip_angle_brackets(mdn.original_message_id) != as2::strip_angle_brackets(sent_leg.message_id)) {
    return fail(Code::receipt_mismatch, fmt::format("the receipt is for the message {}, not for {}",
                                                    quote(mdn.original_message_id), sent_leg.message_id));
  }
  if (!mdn.is_delivered)
    return state_machine::SendResult{
        Error{Code::negative_receipt, partner_name + " refused it: " + disposition_text}};
  // RFC 4130 requires a MIC only in signed MDNs.
  if (requires_signature || mdn.mic) {
    const auto mic_status = check_mic(sent_leg, mdn.mic, conversation_store);
    if (!mic_status && mic_status.error().retry) return std::unexpected(mic_status.error());
    if (!mic_status) return state_machine::SendResult{mic_status.error()};
  }
  state_machine::SendResult send_result;
  send_result.events.push_back(
      {"receipt", fmt::format("{}; {}{}", escape_unprintable(mdn.disposition),
                              message.verified_signature ? describe_protection(message) : "unsigned",
                              mdn.mic ? "; the MIC matches" : "")});
  add_weak_algorithm_events(send_result.events, message);
  return send_result;
}

void store_mdn(state_machine::SendResult& send_result, const Fields& headers, const Blob& body) {
  send_result.mdn = StoredMdn{without_credentials(headers), body.get_ref()};
  send_result.blobs.push_back(body);
}

}  // namespace waybill::engine
