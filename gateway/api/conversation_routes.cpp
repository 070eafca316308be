#include <fmt/core.h>

#include <ranges>

#include "gateway/api/request_context.hpp"
#include "gateway/base/limits.hpp"

namespace waybill::api {
namespace {

void set_unless_empty(json::object& object, std::string_view name, const std::string& text) {
  if (!text.empty()) object[name] = text;
}

json::object leg_to_json(const Leg& leg, std::string url) {
  const auto& document = leg.document;
  json::object object{
      {"size", document.content.size}, {"sha256", document.sha256}, {"payloadUrl", std::move(url)}};
  set_unless_empty(object, "fileName", document.file_name);
  set_unless_empty(object, "contentType", document.content_type);
  set_unless_empty(object, "messageID", leg.message_id);
  set_unless_empty(object, "mic", leg.mic);
  return object;
}

json::object edi_state_to_json(const EdiState& edi_state) {
  json::object object{{"kind", to_string(edi_state.kind)}};
  for (const auto& [name, value] : edi_state.fields) object[name] = value;
  if (edi_state.worst_ack) object["verdict"] = to_string(edi_state.worst_ack->status);
  return object;
}

Direction get_direction(const Conversation& conversation) {
  if (conversation.role == Role::between_processes) return Direction::between_processes;
  const bool is_outbound_acknowledgment =
      conversation.edi && conversation.edi->kind == EdiKind::acknowledgment;
  return conversation.role == Role::initiator || is_outbound_acknowledgment ? Direction::outbound
                                                                            : Direction::inbound;
}

json::object headers_to_json(const Fields& headers) {
  json::object object;
  for (const auto& [name, value] : headers) {
    const auto lowercase_name = to_lowercase(name);
    const bool is_secret = lowercase_name.ends_with("authorization") || lowercase_name.ends_with("cookie");
    object[name] = is_secret ? "(hidden)" : value;
  }
  return object;
}

void add_leg_headers(json::object& conversation, std::string_view name, const std::optional<Leg>& leg) {
  if (!leg) return;
  auto& object = conversation[name].get_object();
  object["headers"] = headers_to_json(leg->headers);
  if (leg->mdn) object["receiptHeaders"] = headers_to_json(leg->mdn->headers);
}

Result<HttpResponse> make_timeline_response(engine::Context& context, const Result<Conversation>& found) {
  const auto conversation = context.resolve_names(WB_TRY(found));
  const auto events = WB_TRY(context.conversation_store.list_events(conversation.id));
  auto object = conversation_to_json(conversation);
  add_leg_headers(object, "request", conversation.request);
  add_leg_headers(object, "response", conversation.response);
  auto& list = object["events"].emplace_array();
  // Events beyond event_count were recorded after the conversation was read, and belong to a later state.
  for (const auto& event : events | std::views::take(conversation.event_count)) {
    list.push_back(
        json::object{{"at", format_time(event.timestamp)}, {"kind", event.kind}, {"detail", event.detail}});
  }
  return make_json_response(200, object);
}

// The subject on which a private process publishes or receives the conversation's request.
std::string get_request_subject(const Conversation& conversation, const Installation& installation) {
  if (conversation.role == Role::between_processes) return conversation.subject;
  return installation.subject(conversation.standard, conversation.role == Role::initiator
                                                         ? Suffix::initiator_request
                                                         : Suffix::responder_request);
}

Result<Conversation> find_requested_conversation(const RequestContext& call) {
  const auto id = WB_TRY(call.get_path_id("conversation"));
  auto conversation = WB_TRY(call.context.conversation_store.find(id));
  WB_TRY(
      call.caller.check_subject_access(get_request_subject(conversation, call.context.policy.installation)));
  return conversation;
}

HandlerResult show_conversation(const RequestContext& call) {
  const auto id = WB_TRY(call.get_path_id("conversation"));
  const auto wait_timeout = WB_TRY(call.get_duration_parameter("wait", {}, limits::max_pull_wait));
  constexpr int unlimited = std::numeric_limits<int>::max();
  const int seen_event_count = WB_TRY(call.get_int_parameter("events", unlimited, 0, unlimited));
  auto& context = call.context;
  if (wait_timeout == Duration::zero())
    return make_timeline_response(context, find_requested_conversation(call));
  if (!call.caller.permissions.role) WB_TRY(find_requested_conversation(call));
  const auto is_ready = [seen_event_count](const Conversation& conversation) {
    return conversation.has_ended() || conversation.event_count > seen_event_count;
  };
  call.services.engine.conversation_watcher.add(
      id, {is_ready, now() + wait_timeout,
           [&context, &authenticator = call.services.authenticator, caller = call.caller,
            responder = call.responder](const Result<Conversation>& conversation) {
             if (const auto valid = authenticator.revalidate(caller); !valid)
               return responder->respond(make_problem_response(valid.error()));
             auto response = make_timeline_response(context, conversation);
             responder->respond(response ? std::move(*response) : make_problem_response(response.error()));
           }});
  return std::nullopt;
}

HandlerResult download_conversation_payload(const RequestContext& call) {
  const auto conversation = WB_TRY(find_requested_conversation(call));
  const auto& leg_name = call.path_parameters.back();
  const auto& leg = leg_name == "request" ? conversation.request : conversation.response;
  if (!leg || (leg_name != "request" && leg_name != "response"))
    return fail(Code::not_found, "the conversation has no " + quote(leg_name));
  // A response is published on a different subject than its request.
  if (leg_name == "response") {
    const auto suffix =
        conversation.role == Role::initiator ? Suffix::initiator_response : Suffix::responder_response;
    WB_TRY(call.caller.check_subject_access(
        call.context.policy.installation.subject(conversation.standard, suffix)));
  }
  const int prefix_bytes = WB_TRY(call.get_int_parameter("first", 0, 1, std::numeric_limits<int>::max()));
  auto content = WB_TRY(call.context.conversation_store.load_blob(leg->document.content));
  if (prefix_bytes > 0) content = content.slice(0, std::min<std::uint64_t>(prefix_bytes, content.size()));
  return make_download_response(content, leg->document.content_type);
}

HandlerResult resend_conversation(const RequestContext& call) {
  const auto id = WB_TRY(call.get_path_id("conversation"));
  const auto publish_result = WB_TRY(call.services.engine.publisher.resend(id));
  return make_publish_response(publish_result);
}

HandlerResult cancel_conversation(const RequestContext& call) {
  const auto id = WB_TRY(call.get_path_id("conversation"));
  return make_timeline_response(call.context, call.services.engine.publisher.cancel(id));
}

}  // namespace

json::object conversation_to_json(const Conversation& conversation) {
  const auto id = conversation.id.text();
  json::object object{{"id", id},
                      {"role", to_string(conversation.role)},
                      {"direction", to_string(get_direction(conversation))},
                      {"state", to_string(conversation.state)},
                      {"partner", conversation.partner},
                      {"transactionID", conversation.transaction_id},
                      {"duplicate", conversation.is_duplicate},
                      {"createdAt", format_time(conversation.created_at)},
                      {"updatedAt", format_time(conversation.updated_at)}};
  set_unless_empty(object, "standard", conversation.standard);
  set_unless_empty(object, "host", conversation.host);
  set_unless_empty(object, "transport", conversation.transport);
  set_unless_empty(object, "subject", conversation.subject);
  set_unless_empty(object, "closure", conversation.closure);
  set_unless_empty(object, "operationID", conversation.operation);
  if (!conversation.operation.empty()) object["operationType"] = to_string(conversation.operation_type);
  if (conversation.outcome) {
    object["statusCode"] = std::to_underlying(conversation.outcome->code);
    object["statusMsg"] = conversation.outcome->message;
  }
  if (conversation.deadline) object["deadline"] = format_time(to_wall_time(*conversation.deadline));
  if (conversation.rejection) object["rejectedFormat"] = to_string(conversation.rejection->format);
  if (conversation.original_id) object["resendOf"] = conversation.original_id->text();
  for (const auto& [name, value] : conversation.keys) {
    auto& keys = object.emplace("keys", json::array()).first->value().get_array();
    keys.push_back(json::object{{"name", name}, {"value", value}});
  }
  if (conversation.edi) object["edi"] = edi_state_to_json(*conversation.edi);
  if (conversation.edi && conversation.edi->parent) object["parent"] = conversation.edi->parent->text();
  if (conversation.request)
    object["request"] = leg_to_json(*conversation.request, "/v1/conversations/" + id + "/request/payload");
  if (conversation.response)
    object["response"] = leg_to_json(*conversation.response, "/v1/conversations/" + id + "/response/payload");
  return object;
}

std::vector<Route> get_conversation_routes() {
  return {{"GET", "/v1/conversations/{id}", show_conversation, needs::viewer_or_subjects},
          {"GET", "/v1/conversations/{id}/{leg}/payload", download_conversation_payload,
           needs::operator_role_or_subjects, "view-payload"},
          {"POST", "/v1/conversations/{id}/resend", resend_conversation, needs::operator_role, "resend"},
          {"POST", "/v1/conversations/{id}/cancel", cancel_conversation, needs::operator_role, "cancel"}};
}

}  // namespace waybill::api
