#include "gateway/engine/mail/mail.hpp"
#include "gateway/engine/partners/smime_packaging.hpp"
#include "gateway/model/field_names.hpp"
#include "protocols/mail/attachments.hpp"
#include "protocols/mail/headers.hpp"
#include "protocols/mime/headers.hpp"

namespace waybill::engine {
namespace {

Fields make_mail_headers(const SendRequest& send_request, const std::string& message_id) {
  const auto& conversation = send_request.conversation;
  const auto& route = send_request.resolved;
  const auto& send_settings = *route.agreement.send;
  auto headers = mail::format_mail_headers(
      {route.host.email, route.partner.email, mail::format_subject(field::operation, conversation.operation),
       message_id, conversation.role == Role::responder ? conversation.request->message_id : ""},
      get_wall_time());
  if (send_settings.mdn_mode == MdnMode::none) return headers;
  as2::add_mdn_request_headers({.signature_requested = send_settings.request_signed_mdn,
                                .digest = send_settings.smime.sign.value_or(Digest::sha256)},
                               route.host.email, headers);
  return headers;
}

// With S/MIME a single document is the body itself, as AS1 specifies. Otherwise it is an ordinary attachment.
Result<mime::Document> make_mail_body(const mime::Document& document, const SmimeOptions& smime_options,
                                      BlobStore& store) {
  const bool is_plain =
      !smime_options.sign && !smime_options.encrypt && smime_options.compress == Compression::none;
  if (!is_plain && !to_lowercase(document.content_type).starts_with("multipart/")) return document;
  const auto parts = WB_TRY(mime::split_attachments(document, store));
  return mail::build_multipart_body(parts, is_plain ? "A business document is attached." : "", store);
}

Result<state_machine::SendResult> relay_mail(RemoteClientFactory& client_factory,
                                             const SendRequest& send_request,
                                             const SendSettings& send_settings, const Fields& headers,
                                             const Stream& body) {
  const auto relay = WB_TRY(
      client_factory.open_relay(send_settings.endpoint, *send_settings.mail, send_request.is_cancelled));
  auto server_reply =
      WB_TRY(relay->send(send_request.resolved.host.email, send_request.resolved.partner.email,
                         Stream::concatenate({Stream::of(mime::format_header_block(headers)), body})));
  return state_machine::SendResult{.detail = std::move(server_reply)};
}

}  // namespace

const SendSettings* find_mail_send_settings(const ResolvedAgreement& route) {
  for (const auto& other_route : route.trading_index->list_agreements(route.partner)) {
    const auto& send_settings = other_route.agreement.send;
    if (&other_route.host == &route.host && send_settings && send_settings->transport == Transport::email)
      return &*send_settings;
  }
  return nullptr;
}

Result<state_machine::SendResult> send_mail(Context& context, RemoteClientFactory& client_factory,
                                            const SendRequest& send_request) {
  WB_TRY(check_not_synchronous(send_request));
  const auto& send_settings = *send_request.resolved.agreement.send;
  const auto packaged_message = WB_TRY(package_document(
      context, send_request.conversation, send_request.resolved, send_settings.smime,
      std::bind_front(make_mail_headers, std::cref(send_request)), [&](const mime::Document& document) {
        return make_mail_body(document, send_settings.smime, context.blob_store);
      }));
  if (!packaged_message.headers.find("To"))
    return make_transient_error(Code::configuration,
                                "another attempt packed it for AS2 while the agreement changed");
  auto send_result = WB_TRY(relay_mail(client_factory, send_request, send_settings, packaged_message.headers,
                                       packaged_message.body));
  // The MDN request in the packaged headers applies, even if the agreement has changed since.
  send_result.is_mdn_pending = WB_TRY(as2::parse_mdn_request(packaged_message.headers)).has_value();
  return send_result;
}

Result<state_machine::SendResult> send_mail_mdn(Context& context, RemoteClientFactory& client_factory,
                                                const SendRequest& send_request) {
  const auto* send_settings = find_mail_send_settings(send_request.resolved);
  if (send_settings == nullptr)
    return make_transient_error(Code::configuration,
                                "no agreement with " + send_request.resolved.partner.name + " sends by mail");
  const auto& mdn = *send_request.conversation.get_inbound_leg()->mdn;
  const auto body = WB_TRY(context.conversation_store.load_blob(mdn.body));
  return relay_mail(client_factory, send_request, *send_settings, mdn.headers, body.to_stream());
}

}  // namespace waybill::engine
