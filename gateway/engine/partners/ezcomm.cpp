#include "gateway/engine/partners/ezcomm.hpp"

#include <fmt/core.h>

#include "gateway/engine/http_status.hpp"
#include "gateway/engine/partners/http_post.hpp"
#include "gateway/engine/partners/reprocessing.hpp"
#include "gateway/model/endpoint_security.hpp"
#include "gateway/model/field_names.hpp"
#include "protocols/cms/digest.hpp"
#include "protocols/mime/base64.hpp"

namespace waybill::engine {
namespace {

constexpr const char* trans_id_parameter = "transID";
constexpr const char* in_reply_to_parameter = "inReplyTo";
// Distinguishes a resend from a retry; both have the same transID.
constexpr const char* resend_parameter = "resendID";

std::string get_request_parameter(const HttpRequest& request, std::string_view name) {
  return std::string(request.headers.find(name).value_or(request.query.find(name).value_or("")));
}

// The error messages are for the administrator. The sender learns only that authentication failed.
Result<const Partner*> authenticate(const HttpRequest& request, const TradingIndex& trading_index,
                                    LoginThrottle& login_throttle) {
  if (const auto* partner =
          trading_index.find_partner_by_client_certificate(request.client_certificate, get_wall_time()))
    return partner;
  const auto authorization = request.headers.get("Authorization");
  constexpr std::string_view scheme = "Basic ";
  if (!iequals(authorization.substr(0, scheme.size()), scheme)) {
    return fail(Code::unauthenticated,
                "its client certificate is no partner's, or has expired, and it gave no login");
  }
  const auto credentials =
      mime::from_base64(trim(std::string_view(authorization).substr(scheme.size()))).value_or("");
  const auto colon_index = std::min(credentials.find(':'), credentials.size());
  const auto user = credentials.substr(0, colon_index);
  const auto* partner = trading_index.find_partner_by_user(user);
  const auto password = credentials.substr(std::min(colon_index + 1, credentials.size()));
  const bool password_matches =
      cms::is_equal_constant_time(password, partner != nullptr ? partner->credentials->password : "");
  using enum LoginThrottle::LoginOutcome;
  if (!login_throttle.allow_attempt(request.network, user,
                                    partner == nullptr ? unknown_user
                                    : password_matches ? valid
                                                       : wrong_password))
    return fail(Code::throttled, "too many wrong logins from this address; try again in a minute");
  if (partner == nullptr) return fail(Code::unauthenticated, "its login names a user that no partner has");
  if (!password_matches)
    return fail(Code::unauthenticated, "it gave a wrong password for the login of " + partner->name);
  return partner;
}

// A partner may identify itself, and the host, by AS2 id.
bool matches_party_name(const Party& party, std::string_view name) {
  return name.empty() || iequals(party.name, name) || iequals(party.storage_name, name) ||
         party.as2_id == name;
}

Result<ResolvedAgreement> resolve_https_agreement(const HttpRequest& request,
                                                  const TradingIndex& trading_index, const Partner& partner) {
  const auto from = get_request_parameter(request, field::from);
  const auto to = get_request_parameter(request, field::to);
  if (!matches_party_name(partner, from))
    return fail(Code::unknown_partner,
                fmt::format("fromTp is {}, but the credentials are those of {}", quote(from), partner.name));
  std::optional<ResolvedAgreement> found;
  for (const auto& route : trading_index.list_agreements(partner)) {
    if (!matches_party_name(route.host, to) || route.find_receive_settings(Transport::https) == nullptr)
      continue;
    if (found && &found->host != &route.host)
      return fail(Code::bad_request, "say with toTp which host it is for");
    if (!found) found.emplace(route);
  }
  if (found) return *found;
  return fail(Code::unknown_partner, fmt::format("no agreement lets {} send{} over plain HTTPS", partner.name,
                                                 to.empty() ? "" : " to " + quote(to)));
}

Result<InboundMessage> read_https_inbound_message(const HttpRequest& request, const MessageSource& origin,
                                                  BlobStore& store) {
  InboundMessage inbound_message{.origin = origin,
                                 .in_reply_to = get_request_parameter(request, in_reply_to_parameter)};
  auto& transaction_id = inbound_message.origin.transaction_id;
  if (transaction_id.empty()) transaction_id = Id::make().text();
  const auto resend_id = get_request_parameter(request, resend_parameter);
  inbound_message.is_resend = !resend_id.empty();
  inbound_message.key = inbound_message.is_resend
                            ? to_hex(cms::compute_digest(Digest::sha256, resend_id + '\n' + transaction_id))
                            : transaction_id;
  if (const auto operation = get_request_parameter(request, field::operation); !operation.empty())
    inbound_message.operation = operation;
  if (!inbound_message.in_reply_to.empty()) {
    inbound_message.leg.decline_reason =
        WB_TRY(parse_decline_reason(get_request_parameter(request, field::status_code),
                                    get_request_parameter(request, field::status_message)));
  }
  inbound_message.leg.message_id = transaction_id;
  inbound_message.leg.headers = without_credentials(request.headers);
  auto file_name = get_request_parameter(request, field::file_name);
  if (file_name.empty()) file_name = mime::get_file_name(request.headers);
  inbound_message.hashed_document = WB_TRY(store_and_hash(
      *request.body, escape_unprintable(request.headers.get("Content-Type")), file_name, store));
  return inbound_message;
}

// For an authenticated partner's request that matches no agreement.
Status store_unrouted_request(const InboundService& inbound_service, const HttpRequest& request,
                              const MessageSource& origin, const Partner& partner, const Error& error,
                              BlobStore& store) {
  const auto inbound_message = WB_TRY(read_https_inbound_message(request, origin, store));
  return inbound_service.store_rejected({.origin = inbound_message.origin,
                                         .format = RejectedFormat::https_request,
                                         .hashed_document = inbound_message.hashed_document,
                                         .attributes = request.query,
                                         .headers = request.headers,
                                         .partner = partner.storage_name},
                                        error);
}

Fields make_document_headers(const StoredDocument& document) {
  Fields headers{{"Content-Type", document.content_type}};
  if (!document.file_name.empty())
    headers.add("Content-Disposition", mime::format_content_disposition(document.file_name));
  return headers;
}

Result<HttpResponse> render_https_response(ConversationStore& conversation_store,
                                           const Conversation& conversation) {
  const auto& response_leg = *conversation.response;
  const auto content = WB_TRY(conversation_store.load_blob(response_leg.document.content));
  HttpResponse response{200, make_document_headers(response_leg.document), content.to_stream()};
  if (response_leg.decline_reason) {
    response.status = std::to_underlying(response_leg.decline_reason->code);
    response.headers.add(status_header, std::to_string(response.status));
    response.headers.add(status_message_header, response_leg.decline_reason->message);
  }
  return response;
}

Fields build_ezcomm_query(const Conversation& conversation, const ResolvedAgreement& route) {
  const auto& endpoint = route.agreement.send->endpoint;
  const auto& leg = *conversation.get_outbound_leg();
  const bool is_reply = conversation.role == Role::responder;
  Fields query;
  // A partner that uses other party names has them in its configured URL.
  if (!has_query_parameter(endpoint.url, field::from)) query.add(field::from, route.host.name);
  if (!has_query_parameter(endpoint.url, field::to)) query.add(field::to, route.partner.name);
  query.add(field::operation, conversation.operation);
  query.add(trans_id_parameter, is_reply ? conversation.id.text() : conversation.transaction_id);
  query.set_unless_empty(field::file_name, leg.document.file_name);
  if (is_reply) query.add(in_reply_to_parameter, conversation.transaction_id);
  if (!is_reply && conversation.original_id) query.add(resend_parameter, conversation.id.text());
  if (leg.decline_reason) {
    query.add(field::status_code, std::to_string(std::to_underlying(leg.decline_reason->code)));
    query.add(field::status_message, leg.decline_reason->message);
  }
  return query;
}

}  // namespace

void receive_ezcomm(Context& context, InboundService& inbound_service, const HttpRequest& request,
                    const std::shared_ptr<ResponseWriter>& response_writer) {
  MessageSource origin{nullptr,
                       Transport::https,
                       get_request_parameter(request, trans_id_parameter),
                       {{"received", "by HTTPS from " + request.peer}}};
  const auto trading_index = context.get_trading_index();
  const auto partner = authenticate(request, *trading_index, inbound_service.login_throttle);
  if (!partner && partner.error().code == Code::throttled)
    return response_writer->respond(make_text_response(429, partner.error().message));
  if (!partner) {
    // Many clients send credentials only after a 401 challenge.
    if (request.headers.find("Authorization") || !request.client_certificate.empty())
      inbound_service.reject_unauthenticated(origin, partner.error());
    auto challenge = make_text_response(401, "a partner's login or client certificate is required");
    challenge.headers.add("WWW-Authenticate", R"(Basic realm="Waybill", charset="UTF-8")");
    return response_writer->respond(std::move(challenge));
  }
  const auto route = resolve_https_agreement(request, *trading_index, **partner);
  if (route) origin.route = &*route;
  const auto inbound_message = route ? read_https_inbound_message(request, origin, context.blob_store)
                                     : std::unexpected(route.error());
  const auto accepted =
      inbound_message ? inbound_service.accept(*inbound_message) : std::unexpected(inbound_message.error());
  if (!accepted) {
    const auto& error = accepted.error();
    if (is_server_error(error)) return response_writer->respond(make_internal_error_response(error));
    if (inbound_message) {
      std::ignore = inbound_service.reject(*inbound_message, error);
    } else if (route || !store_unrouted_request(inbound_service, request, origin, **partner, error,
                                                context.blob_store)) {
      inbound_service.reject_unauthenticated(origin, error);
    }
    return response_writer->respond(
        make_text_response(error.code == Code::unknown_partner ? 403 : to_http_status(error), error.message));
  }
  const auto& conversation = accepted->conversation;
  if (conversation.role == Role::responder && is_synchronous(conversation)) {
    return inbound_service.await_response(
        conversation.id, response_writer,
        std::bind_front(render_https_response, std::ref(context.conversation_store)));
  }
  response_writer->respond(
      make_text_response(200, (accepted->already_existed ? "already received " : "received ") +
                                  inbound_message->origin.transaction_id));
}

Result<CommitResult> reprocess_https_request(Context& context, const InboundService& inbound_service,
                                             const Conversation& rejected, const Blob& body) {
  const auto trading_index = context.get_trading_index();
  const auto& partners = trading_index->get_config().partners;
  const auto partner_name = context.resolve_names(rejected).partner;
  const auto partner = partners.find(partner_name);
  if (partner == partners.end())
    return fail(Code::unknown_partner, "there is no partner " + quote(partner_name));
  const auto source = body.open();
  const HttpRequest request{
      .query = rejected.rejection->attributes, .headers = rejected.request->headers, .body = source.get()};
  const auto route = WB_TRY(resolve_https_agreement(request, *trading_index, partner->second));
  auto origin = WB_TRY(restore_origin(rejected, context.conversation_store));
  origin.route = &route;
  const auto inbound_message = WB_TRY(read_https_inbound_message(request, origin, context.blob_store));
  return inbound_service.accept(inbound_message);
}

Result<state_machine::SendResult> send_ezcomm(Context& context, const SendRequest& send_request) {
  const auto& conversation = send_request.conversation;
  const auto& document = conversation.get_outbound_leg()->document;
  const auto& endpoint = send_request.resolved.agreement.send->endpoint;
  WB_TRY(check_credentials_encrypted(endpoint));
  const auto content = WB_TRY(context.conversation_store.load_blob(document.content));
  const bool expects_reply = expects_synchronous_reply(conversation);
  const auto http_response =
      WB_TRY(post_to_partner(context, send_request,
                             {"POST", endpoint, build_ezcomm_query(conversation, send_request.resolved),
                              make_document_headers(document), content.to_stream()},
                             expects_reply));
  Leg reply{.headers = http_response.headers};
  if (expects_reply) {
    reply.decline_reason = parse_decline_reason(http_response.headers.get(status_header),
                                                http_response.headers.get(status_message_header))
                               .value_or(std::nullopt);
  }
  if (!reply.decline_reason) WB_TRY(check_partner_http_status(http_response));
  state_machine::SendResult send_result{.detail = http_response.summary};
  if (!expects_reply) return send_result;
  const auto hashed_document = WB_TRY(
      store_and_hash({http_response.body, escape_unprintable(http_response.headers.get("Content-Type")),
                      mime::get_file_name(http_response.headers)}));
  send_result.reply = WB_TRY(validate_reply(conversation, send_request.resolved, hashed_document,
                                            std::move(reply), context.blob_store));
  send_result.blobs = {http_response.body};
  return send_result;
}

}  // namespace waybill::engine
