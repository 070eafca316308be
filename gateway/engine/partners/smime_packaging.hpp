#pragma once

#include "gateway/engine/partners/inbound_service.hpp"
#include "gateway/engine/sender.hpp"
#include "protocols/as2/mdn.hpp"

// S/MIME for conversations: packages outbound documents, unpackages inbound messages, and verifies MDNs.
namespace waybill::engine {

// Headers of the innermost MIME entity, which the signature covers.
namespace label {
inline constexpr const char* message_id = "Waybill-Message-ID";
inline constexpr const char* transaction = "Waybill-Transaction";
inline constexpr const char* operation = "Waybill-Operation";
inline constexpr const char* in_reply_to = "Waybill-In-Reply-To";
inline constexpr const char* received_mic = "Waybill-Received-MIC";
inline constexpr const char* resend = "Waybill-Resend";
}  // namespace label

struct PackagedMessage {
  // The committed state; the conversation may have ended concurrently.
  Conversation conversation;
  Fields headers;
  Stream body;
};

// Returns the outbound document in wire format. The first call packages it and commits the result with its
// Message-ID and MIC; later calls return the same bytes. `make_headers` builds the transport's headers for a
// Message-ID. `prepare_document`, if set, transforms the document before packaging.
Result<PackagedMessage> package_document(
    Context& context, const Conversation& conversation, const ResolvedAgreement& route,
    const SmimeOptions& smime_options, const std::function<Fields(const std::string&)>& make_headers,
    const std::function<Result<mime::Document>(const mime::Document&)>& prepare_document = {});
// Extracts the conversation id from a Message-ID that this gateway generated.
std::optional<Id> parse_conversation_id_from_message_id(std::string_view message_id);

// Unpackages a document or an MDN. `requirements` applies only to documents: an MDN is never encrypted.
Result<smime::UnpackedMessage> unpackage_message(const Fields& headers, Source& body,
                                                 const ResolvedAgreement& route,
                                                 SecurityRequirements requirements, Digest mic_digest,
                                                 BlobStore& store);
// The generic error text for an unauthenticated sender.
std::string get_public_error_text(const Error& error);
// The rejection text for the sender of `message`. It is generic if the encryption is malleable, because
// `error` may then quote content that another party encrypted.
std::string get_sender_error_text(const smime::UnpackedMessage& message, const Error& error);
// Appends the events that describe the signature and encryption to `origin`.
Result<InboundMessage> make_inbound_message(const smime::UnpackedMessage& message, MessageSource origin,
                                            const std::string& message_id, const Fields& headers);

// Verifies an MDN against the conversation's outbound document. An error means that the MDN is not evidence:
// it is unsigned or refers to another message. A result with a failure means that the partner did not accept
// the document.
Result<state_machine::SendResult> verify_mdn(const smime::UnpackedMessage& message,
                                             const Conversation& conversation,
                                             const std::string& partner_name, bool requires_signature,
                                             ConversationStore& conversation_store);
// Adds the MDN, exactly as received, to `send_result` for storage.
void store_mdn(state_machine::SendResult& send_result, const Fields& headers, const Blob& body);
Status check_mic(const Leg& sent_leg, const std::optional<smime::Mic>& reported_mic,
                 ConversationStore& conversation_store);

}  // namespace waybill::engine
