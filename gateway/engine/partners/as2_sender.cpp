#include "gateway/engine/partners/as2.hpp"
#include "gateway/engine/partners/http_post.hpp"
#include "gateway/engine/partners/smime_packaging.hpp"
#include "gateway/model/endpoint_security.hpp"

namespace waybill::engine {
namespace {

Fields make_as2_headers(const ResolvedAgreement& route, const std::string& public_url, bool expects_reply,
                        const std::string& message_id) {
  const auto& send_settings = *route.agreement.send;
  as2::As2Headers as2_headers{route.host.as2_id, route.partner.as2_id, message_id};
  if (send_settings.mdn_mode != MdnMode::none) {
    const bool is_async = send_settings.mdn_mode == MdnMode::async && !expects_reply;
    as2_headers.mdn_request = {.signature_requested = send_settings.request_signed_mdn,
                               .digest = send_settings.smime.sign.value_or(Digest::sha256),
                               .return_url = is_async ? public_url + "/as2" : ""};
  }
  return as2::format_as2_headers(as2_headers, get_wall_time());
}

Result<state_machine::SendResult> verify_as2_reply(Context& context, const ResolvedAgreement& route,
                                                   const Conversation& conversation,
                                                   const smime::UnpackedMessage& message,
                                                   const PartnerHttpResponse& response) {
  const auto inbound_message = WB_TRY(make_inbound_message(
      message, {&route}, escape_unprintable(response.headers.get("Message-ID")), response.headers));
  if (inbound_message.in_reply_to != conversation.transaction_id) {
    return fail(Code::receipt_mismatch,
                "the answer is neither a receipt nor the reply to this request: its Waybill-In-Reply-To is " +
                    quote(inbound_message.in_reply_to));
  }
  WB_TRY(check_mic(*conversation.request, smime::Mic::parse(message.headers.get(label::received_mic)),
                   context.conversation_store));
  state_machine::SendResult send_result{.events = inbound_message.origin.events,
                                        .blobs = inbound_message.blobs};
  send_result.reply = WB_TRY(validate_reply(conversation, route, inbound_message.hashed_document,
                                            inbound_message.leg, context.blob_store));
  send_result.blobs.push_back(inbound_message.hashed_document.document.content);
  return send_result;
}

Result<state_machine::SendResult> verify_as2_response(Context& context, const ResolvedAgreement& route,
                                                      const PackagedMessage& sent_message,
                                                      const PartnerHttpResponse& response) {
  const auto& conversation = sent_message.conversation;
  // The MDN request in the packaged headers applies, even if the agreement has changed since.
  const auto mdn_request = WB_TRY(as2::parse_as2_headers(sent_message.headers)).mdn_request;
  const bool expects_reply = expects_synchronous_reply(conversation);
  const bool requires_signed_mdn = mdn_request && mdn_request->signature_requested;
  const bool expects_async_mdn = mdn_request && !mdn_request->return_url.empty();
  if (!mdn_request && !expects_reply) return state_machine::SendResult{};

  const auto& smime_options = route.agreement.send->smime;
  const SecurityRequirements requirements{smime_options.sign || requires_signed_mdn,
                                          smime_options.encrypt.has_value()};
  const auto message = unpackage_message(response.headers, *response.body.open(), route,
                                         expects_reply ? requirements : SecurityRequirements{false, false},
                                         Digest::sha256, context.blob_store);
  const bool is_mdn = message && as2::is_mdn(*message);
  // A partner that does not post to the return URL sends its MDN in this response instead.
  if (expects_async_mdn && !is_mdn) return state_machine::SendResult{.is_mdn_pending = true};
  if (response.body.size() == 0 && !expects_reply)
    return fail(Code::receipt_mismatch, response.summary + " without the receipt that was asked for");
  if (!message)
    return std::unexpected(Error{message.error().code,
                                 "the answer cannot be trusted: " + message.error().message,
                                 message.error().retry});
  if (!is_mdn && expects_reply) return verify_as2_reply(context, route, conversation, *message, response);
  if (!is_mdn)
    return fail(Code::receipt_mismatch, response.summary + " with " + quote(message->document.content_type) +
                                            ", and not with a receipt");
  auto verification =
      verify_mdn(*message, conversation, route.partner.name, requires_signed_mdn, context.conversation_store);
  auto send_result =
      verification ? std::move(*verification) : state_machine::SendResult{verification.error()};
  if (!send_result.failure || !send_result.failure->retry)
    store_mdn(send_result, response.headers, response.body);
  return send_result;
}

}  // namespace

Result<state_machine::SendResult> send_as2(Context& context, const SendRequest& send_request) {
  const auto& route = send_request.resolved;
  const auto& send_settings = *route.agreement.send;
  WB_TRY(check_credentials_encrypted(send_settings.endpoint));
  const bool expects_reply = expects_synchronous_reply(send_request.conversation);
  const auto packaged_message = WB_TRY(package_document(
      context, send_request.conversation, route, send_settings.smime, [&](const std::string& message_id) {
        return make_as2_headers(route, context.public_url, expects_reply, message_id);
      }));
  if (!packaged_message.headers.find("AS2-To"))
    return make_transient_error(Code::configuration,
                                "another attempt packed it for mail while the agreement changed");
  const auto response = WB_TRY(post_to_partner(
      context, send_request,
      {"POST", send_settings.endpoint, {}, packaged_message.headers, packaged_message.body}, expects_reply));
  const auto status = check_partner_http_status(response);
  if (!status && (status.error().retry ||
                  !to_lowercase(response.headers.get("Content-Type")).starts_with("multipart/"))) {
    return std::unexpected(status.error());
  }
  // With an error status, a negative MDN is more informative than the status.
  auto send_result = verify_as2_response(context, route, packaged_message, response);
  const bool is_negative_mdn =
      send_result && send_result->failure && send_result->failure->code == Code::negative_receipt;
  if (!status && !is_negative_mdn) return std::unexpected(status.error());
  if (send_result) send_result->detail = response.summary;
  return send_result;
}

Result<state_machine::SendResult> send_as2_mdn(Context& context, const SendRequest& send_request) {
  const auto& leg = *send_request.conversation.get_inbound_leg();
  const auto& send_settings = send_request.resolved.agreement.send;
  Endpoint endpoint;
  if (send_settings && get_url_origin(send_settings->endpoint.url) == get_url_origin(leg.mdn_url)) {
    endpoint = send_settings->endpoint;
  } else if (send_settings) {
    // Credentials are sent only to the origin for which they are configured.
    endpoint = {.trusted_certificates = send_settings->endpoint.trusted_certificates,
                .proxy = send_settings->endpoint.proxy,
                .tls_off = send_settings->endpoint.tls_off};
  }
  const auto* receive_settings = send_request.resolved.find_receive_settings(Transport::as2);
  if (receive_settings != nullptr && !receive_settings->endpoint.trusted_certificates.empty())
    endpoint.trusted_certificates = receive_settings->endpoint.trusted_certificates;
  endpoint.url = leg.mdn_url;
  WB_TRY(check_credentials_encrypted(endpoint));
  const auto body = WB_TRY(context.conversation_store.load_blob(leg.mdn->body));
  const auto response = WB_TRY(post_to_partner(
      context, send_request, {"POST", endpoint, {}, leg.mdn->headers, body.to_stream()}, false));
  WB_TRY(check_partner_http_status(response));
  return state_machine::SendResult{.detail = response.summary};
}

}  // namespace waybill::engine
