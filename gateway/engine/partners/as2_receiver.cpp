#include <fmt/core.h>

#include <utility>

#include "gateway/base/limits.hpp"
#include "gateway/base/read_ahead.hpp"
#include "gateway/engine/http_status.hpp"
#include "gateway/engine/partners/as2.hpp"
#include "gateway/engine/partners/http_post.hpp"
#include "gateway/engine/partners/recording_source.hpp"
#include "gateway/engine/partners/reprocessing.hpp"
#include "gateway/engine/partners/smime_packaging.hpp"
#include "gateway/model/field_names.hpp"

namespace waybill::engine {
namespace {

std::optional<ResolvedAgreement> resolve_as2_agreement(const TradingIndex& trading_index,
                                                       const as2::As2Headers& as2_headers) {
  const auto* partner = trading_index.find_partner_by_as2_id(as2_headers.from);
  if (partner == nullptr) return std::nullopt;
  std::optional<ResolvedAgreement> found;
  for (const auto& route : trading_index.list_agreements(*partner)) {
    if (route.host.as2_id != as2_headers.to) continue;
    if (route.find_receive_settings(Transport::as2) != nullptr) return route;
    // This agreement receives no documents, but MDNs can arrive for the documents that it sends.
    if (route.agreement.send && route.agreement.send->transport == Transport::as2) found.emplace(route);
  }
  return found;
}

Error make_unknown_partner_error(const as2::As2Headers& as2_headers) {
  return {Code::unknown_partner,
          fmt::format("unknown trading partner: no agreement takes AS2 messages from {} to {}",
                      quote(as2_headers.from), quote(as2_headers.to))};
}

// How much of the body to record, in case it is rejected. Zero if its Content-Length is over `limit_bytes`.
std::uint64_t get_recording_limit(const HttpRequest& request, std::uint64_t limit_bytes) {
  const auto length = parse_integer(request.headers.get("Content-Length")).value_or(0);
  return std::cmp_greater(length, limit_bytes) ? 0 : limit_bytes;
}

// Audits the rejection, and stores `body`, if there is one, for a resend.
void audit_unauthenticated_as2(InboundService& inbound_service, const HttpRequest& request,
                               const MessageSource& origin, const std::optional<Blob>& body,
                               const Error& error) {
  if (!body) return inbound_service.reject_unauthenticated(origin, error);
  const auto hashed_document = store_and_hash(mime::make_document(request.headers, *body));
  if (!hashed_document) return inbound_service.reject_unauthenticated(origin, error);
  RejectedMessage message{.origin = origin,
                          .format = RejectedFormat::as2_message,
                          .hashed_document = *hashed_document,
                          .headers = request.headers};
  message.attributes.set_unless_empty(field::operation, request.query.get(field::operation));
  inbound_service.store_unauthenticated(message, error);
}

Result<smime::UnpackedMessage> unpackage_as2_message(const HttpRequest& request, Source& body,
                                                     const as2::As2Headers& as2_headers,
                                                     const ResolvedAgreement& route, BlobStore& store) {
  const auto& mdn_request = as2_headers.mdn_request;
  if (mdn_request && !mdn_request->failure.empty())
    return fail(Code::bad_request, "its receipt options cannot be met: " + mdn_request->failure);
  auto message =
      WB_TRY(unpackage_message(request.headers, body, route, route.get_min_requirements(Transport::as2),
                               mdn_request ? mdn_request->digest : Digest::sha256, store));
  if (as2::is_mdn(message)) return message;
  if (route.find_receive_settings(Transport::as2) == nullptr)
    return std::unexpected(make_unknown_partner_error(as2_headers));
  if (as2_headers.message_id.empty()) return fail(Code::bad_request, "it has no Message-ID");
  return message;
}

Result<InboundMessage> read_as2_inbound_message(const smime::UnpackedMessage& message,
                                                const HttpRequest& request,
                                                const as2::As2Headers& as2_headers,
                                                const MessageSource& origin) {
  auto inbound_message =
      WB_TRY(make_inbound_message(message, origin, as2_headers.message_id, request.headers));
  // A product that cannot add headers to the signed content passes the operation in an HTTP header or the
  // URL.
  const auto transport_operation =
      request.headers.find(field::operation).or_else([&] { return request.query.find(field::operation); });
  if (transport_operation && !message.headers.find(label::operation))
    inbound_message.operation = *transport_operation;
  return inbound_message;
}

// Applies an asynchronous MDN to its conversation. `headers` and `body` are the MDN as received.
Result<Conversation> accept_async_mdn(Context& context, const ResolvedAgreement& route,
                                      const smime::UnpackedMessage& message, const Fields& headers,
                                      const Blob& body) {
  const auto mdn = WB_TRY(as2::parse_mdn(message));
  const auto id = parse_conversation_id_from_message_id(mdn.original_message_id);
  const auto found = WB_TRY(context.conversation_store.find_all(id ? std::vector{*id} : std::vector<Id>()));
  const bool was_sent_to_partner = !found.empty() && found.front().partner == route.partner.storage_name &&
                                   found.front().host == route.host.storage_name &&
                                   found.front().get_outbound_leg() &&
                                   found.front().get_outbound_leg()->signature_or_framing;
  if (!was_sent_to_partner)
    return fail(Code::receipt_mismatch,
                "it is for " + quote(mdn.original_message_id) + ", which was not sent to this partner");
  const auto& conversation = found.front();
  const auto mdn_request =
      WB_TRY(as2::parse_as2_headers(conversation.get_outbound_leg()->headers)).mdn_request;
  auto send_result =
      WB_TRY(verify_mdn(message, conversation, route.partner.name,
                        !mdn_request || mdn_request->signature_requested, context.conversation_store));
  store_mdn(send_result, headers, body);
  return context.commit_transition(
      conversation.id, [&](Transition& transition) { state_machine::handle_mdn(transition, send_result); },
      send_result.blobs);
}

// Handles one POST to /as2 whose AS2-From and AS2-To match an agreement.
class As2RequestHandler {
 public:
  As2RequestHandler(Context& context, InboundService& inbound_service, const HttpRequest& request,
                    const as2::As2Headers& as2_headers, const MessageSource& origin)
      : context_(context),
        inbound_service_(inbound_service),
        request_(request),
        as2_headers_(as2_headers),
        origin_(origin),
        route_(*origin.route) {}

  // Returns nullopt if the response is deferred until a private process replies. An error is a server error.
  Result<std::optional<HttpResponse>> handle_request(const std::shared_ptr<ResponseWriter>& response_writer) {
    ReadAheadSource read_ahead(*request_.body);
    UnverifiedDiskQuota::QuotaBlobStore recording_store(inbound_service_.disk_quota, context_.blob_store);
    RecordingSource body(read_ahead, recording_store,
                         get_recording_limit(request_, limits::max_stored_rejection_bytes));
    UnverifiedDiskQuota::QuotaBlobStore store(inbound_service_.disk_quota, context_.blob_store);
    const auto message = unpackage_as2_message(request_, body, as2_headers_, route_, store);
    if (!message && is_server_error(message.error())) return std::unexpected(message.error());
    if (!message) return reject_unauthenticated(message.error(), body.finish_recording());
    if (as2::is_mdn(*message)) return accept_mdn(*message, body.finish_recording());
    return accept_document(*message, response_writer);
  }

 private:
  Result<std::optional<HttpResponse>> accept_document(
      const smime::UnpackedMessage& message, const std::shared_ptr<ResponseWriter>& response_writer) {
    auto inbound_message = WB_TRY(read_as2_inbound_message(message, request_, as2_headers_, origin_));
    // The partner knows the certificate that it encrypted to, which during a rollover may not be the newest.
    if (message.decryption) recipient_certificate_ = message.decryption->recipient;

    const bool should_send_mdn = as2_headers_.mdn_request && !inbound_message.is_synchronous_request();
    if (should_send_mdn) select_mdn_url(inbound_message);
    HttpResponse response;
    if (should_send_mdn)
      response = WB_TRY(
          attach_mdn(inbound_message, {Code::ok, "The message was received and stored.", message.mic}));
    const auto accepted = inbound_service_.accept(inbound_message);
    if (!accepted) return reject_document(inbound_message, accepted.error(), message);
    const auto& conversation = accepted->conversation;
    if (conversation.role == Role::responder && is_synchronous(conversation)) {
      await_response(conversation, message, response_writer);
      return std::nullopt;
    }
    // A duplicate gets the same MDN as the original message.
    const auto& stored_leg = *conversation.get_inbound_leg();
    const bool is_same_message = stored_leg.mdn && stored_leg.message_id == inbound_message.leg.message_id &&
                                 stored_leg.mic == inbound_message.leg.mic;
    if (should_send_mdn && is_same_message && stored_leg.mdn->body != inbound_message.leg.mdn->body) {
      const auto body = WB_TRY(context_.conversation_store.load_blob(stored_leg.mdn->body));
      response = {200, stored_leg.mdn->headers, body.to_stream()};
    }
    if (!inbound_message.leg.mdn_url.empty() && is_same_message && !stored_leg.mdn_url.empty())
      return HttpResponse{200};
    return response;
  }

  void select_mdn_url(InboundMessage& inbound_message) const {
    const auto& requested_url = as2_headers_.mdn_request->return_url;
    if (requested_url.empty()) return;
    inbound_message.leg.mdn_url = approve_mdn_url(requested_url, route_).value_or("");
    if (!inbound_message.leg.mdn_url.empty()) return;
    inbound_message.origin.events.push_back(
        {"receipt-url-refused", quote(requested_url) +
                                    " is not approved for this partner, so the receipt went in "
                                    "the HTTP response; add it to receipt_urls"});
  }

  // The MDN is committed with the message, so that it can be returned for a duplicate.
  Result<HttpResponse> attach_mdn(InboundMessage& inbound_message, const as2::Disposition& disposition) {
    auto serialized_mdn = WB_TRY(write_mdn(disposition));
    const Blob body(std::move(serialized_mdn.body));
    if (inbound_message.leg.mdn) inbound_message.blobs.pop_back();
    inbound_message.leg.mdn = StoredMdn{serialized_mdn.headers, body.get_ref()};
    inbound_message.blobs.push_back(body);
    return HttpResponse{200, std::move(serialized_mdn.headers), body.to_stream()};
  }

  Result<as2::SerializedMdn> write_mdn(const as2::Disposition& disposition) const {
    std::optional<cms::Identity> signer;
    if (as2_headers_.mdn_request->signature_requested && !route_.host.keys.empty()) {
      signer = WB_TRY(recipient_certificate_ ? route_.find_identity(*recipient_certificate_)
                                             : route_.get_signing_identity(get_wall_time()));
    }
    return as2::write_mdn(as2_headers_, disposition, signer, get_wall_time());
  }

  Result<HttpResponse> reject_document(InboundMessage& inbound_message, const Error& error,
                                       const smime::UnpackedMessage& message) {
    if (is_server_error(error)) return std::unexpected(error);
    const auto public_error_text = get_sender_error_text(message, error);
    auto response = make_text_response(to_http_status(error), public_error_text);
    if (as2_headers_.mdn_request)
      response = WB_TRY(attach_mdn(inbound_message, {error.code, public_error_text, message.mic}));
    WB_TRY(inbound_service_.reject(inbound_message, error));
    return inbound_message.leg.mdn_url.empty() ? response : HttpResponse{200};
  }

  Result<HttpResponse> reject_unauthenticated(const Error& error, const std::optional<Blob>& body) {
    audit_unauthenticated_as2(inbound_service_, request_, origin_, body, error);
    if (error.code == Code::unknown_partner) return make_text_response(403, error.message);
    const auto public_error_text =
        error.code == Code::bad_request ? error.message : get_public_error_text(error);
    if (!as2_headers_.mdn_request || error.code == Code::truncated)
      return make_text_response(error.code == Code::too_large ? 413 : 400, public_error_text);
    auto serialized_mdn = WB_TRY(write_mdn({error.code, public_error_text}));
    // The return URL is untrusted, and a sender that expects an asynchronous MDN reads only the HTTP status.
    return HttpResponse{as2_headers_.mdn_request->return_url.empty() ? 200 : 400,
                        std::move(serialized_mdn.headers), Stream::of(std::move(serialized_mdn.body))};
  }

  Result<HttpResponse> accept_mdn(const smime::UnpackedMessage& message, const std::optional<Blob>& body) {
    if (!body || body->size() > limits::max_inline_blob_bytes)
      return reject_unauthenticated({Code::too_large, "the receipt is far larger than any real one"},
                                    std::nullopt);
    const auto accepted = accept_async_mdn(context_, route_, message, request_.headers, *body);
    if (!accepted) return reject_mdn(accepted.error());
    return HttpResponse{200};
  }

  // An invalid MDN is unauthenticated, so it must not end the conversation that it refers to.
  Result<HttpResponse> reject_mdn(const Error& error) {
    if (is_server_error(error)) return std::unexpected(error);
    inbound_service_.reject_unauthenticated(
        origin_, {error.code, "an asynchronous receipt was refused: " + error.message});
    return make_text_response(400, "the receipt is not a valid one for a message of ours");
  }

  // The response is signed and encrypted like the request.
  void await_response(const Conversation& conversation, const smime::UnpackedMessage& message,
                      const std::shared_ptr<ResponseWriter>& response_writer) const {
    SmimeOptions smime_options;
    if (!message.verified_signature &&
        !(as2_headers_.mdn_request && as2_headers_.mdn_request->signature_requested))
      smime_options.sign.reset();
    if (!message.decryption) smime_options.encrypt.reset();
    inbound_service_.await_response(
        conversation.id, response_writer,
        [&context = context_, route = route_,
         smime_options](const Conversation& updated_conversation) -> Result<HttpResponse> {
          const auto make_headers = [&](const std::string& id) {
            return as2::format_as2_headers({route.host.as2_id, route.partner.as2_id, id}, get_wall_time());
          };
          const auto packaged_message =
              WB_TRY(package_document(context, updated_conversation, route, smime_options, make_headers));
          return HttpResponse{200, packaged_message.headers, packaged_message.body};
        });
  }

  Context& context_;
  InboundService& inbound_service_;
  const HttpRequest& request_;
  const as2::As2Headers& as2_headers_;
  const MessageSource& origin_;
  const ResolvedAgreement& route_;
  std::optional<cms::Certificate> recipient_certificate_;
};

}  // namespace

void receive_as2(Context& context, InboundService& inbound_service, const HttpRequest& request,
                 const std::shared_ptr<ResponseWriter>& response_writer) {
  const auto as2_headers = as2::parse_as2_headers(request.headers);
  if (!as2_headers) return response_writer->respond(make_text_response(400, as2_headers.error().message));
  const auto route = resolve_as2_agreement(*context.get_trading_index(), *as2_headers);
  const MessageSource origin{
      route ? &*route : nullptr,
      Transport::as2,
      as2::strip_angle_brackets(as2_headers->message_id),
      {{"received", fmt::format("by AS2 from {}, Message-ID {}", request.peer, as2_headers->message_id)}}};
  if (!route) {
    // Does not wait for the body of an unknown sender: it is stored only if the server has already buffered
    // it.
    const bool is_buffered = request.headers.find("Content-Length") && !request.headers.find("Expect");
    RecordingSource body(*request.body, context.blob_store,
                         is_buffered ? get_recording_limit(request, limits::max_inline_blob_bytes) : 0);
    audit_unauthenticated_as2(inbound_service, request, origin, body.finish_recording(),
                              make_unknown_partner_error(*as2_headers));
    return response_writer->respond(
        make_text_response(403, make_unknown_partner_error(*as2_headers).message));
  }
  auto response = As2RequestHandler(context, inbound_service, request, *as2_headers, origin)
                      .handle_request(response_writer);
  if (!response) return response_writer->respond(make_internal_error_response(response.error()));
  if (*response) response_writer->respond(std::move(**response));
}

Result<CommitResult> reprocess_as2_message(Context& context, const InboundService& inbound_service,
                                           const Conversation& rejected, const Blob& body) {
  const HttpRequest request{.query = rejected.rejection->attributes, .headers = rejected.request->headers};
  const auto as2_headers = WB_TRY(as2::parse_as2_headers(request.headers));
  const auto route = resolve_as2_agreement(*context.get_trading_index(), as2_headers);
  if (!route) return std::unexpected(make_unknown_partner_error(as2_headers));
  const auto message =
      WB_TRY(unpackage_as2_message(request, *body.open(), as2_headers, *route, context.blob_store));
  if (as2::is_mdn(message)) {
    auto conversation = WB_TRY(accept_async_mdn(context, *route, message, request.headers, body));
    return CommitResult{std::move(conversation)};
  }
  auto origin = WB_TRY(restore_origin(rejected, context.conversation_store));
  origin.route = &*route;
  const auto inbound_message = WB_TRY(read_as2_inbound_message(message, request, as2_headers, origin));
  return inbound_service.accept(inbound_message);
}

}  // namespace waybill::engine
