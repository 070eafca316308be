#include "gateway/api/request_context.hpp"
#include "gateway/base/limits.hpp"
#include "gateway/engine/messaging/listener_admin.hpp"

namespace waybill::api {
namespace {

json::object listener_to_json(const Listener& listener) {
  return {{"name", listener.name},
          {"subject", listener.subject},
          {"description", listener.description},
          {"kind", to_string(listener.kind)},
          {"configured", listener.is_configured},
          {"backlog", listener.backlog_count},
          {"parked", listener.parked_count},
          {"congested", listener.is_congested},
          {"sequence", listener.last_sequence}};
}

Result<std::string> parse_listener_subject(const RequestContext& call, const json::object& body) {
  auto subject = WB_TRY(get_string_member(body, "subject"));
  if (subject.empty())
    return fail(Code::bad_request, R"(the body needs a subject, as in {"subject": "ORDERS.>"})");
  WB_TRY(call.caller.check_subject_access(subject));
  call.audit_detail.detail = subject;
  return subject;
}

HandlerResult put_listener(const RequestContext& call) {
  const auto body = WB_TRY(call.read_json_body({"subject", "description", "kind"}));
  ListenerSpec spec{call.path_parameters.front()};
  spec.subject = WB_TRY(parse_listener_subject(call, body));
  spec.description = WB_TRY(get_string_member(body, "description"));
  if (spec.description.size() > limits::kib)
    return fail(Code::too_large, "a description has at most 1024 bytes");
  if (const auto kind = WB_TRY(get_string_member(body, "kind")); !kind.empty()) {
    spec.kind = parse_enum<ListenerKind>(kind).value_or(ListenerKind::unclaimed);
    if (spec.kind != ListenerKind::certified && spec.kind != ListenerKind::tap)
      return fail(Code::bad_request, "kind is certified or tap, not " + quote(kind));
  }
  if (const auto existing = call.find_listener(); !existing && existing.error().code != Code::not_found)
    return std::unexpected(existing.error());
  const bool is_new = WB_TRY(engine::register_listener(call.context, spec));
  const auto listener = WB_TRY(call.find_listener());
  return make_json_response(is_new ? 201 : 200, listener_to_json(listener));
}

HandlerResult create_reliable_listener(const RequestContext& call) {
  const auto body = WB_TRY(call.read_json_body({"subject"}));
  const auto subject = WB_TRY(parse_listener_subject(call, body));
  const auto listener = WB_TRY(engine::start_reliable_listener(call.context, subject));
  return make_json_response(201, listener_to_json(listener));
}

HandlerResult list_listeners(const RequestContext& call) {
  const auto listeners = WB_TRY(call.context.listeners.list());
  json::array listeners_json;
  for (const auto& listener : listeners) {
    if (call.caller.check_subject_access(listener.subject))
      listeners_json.push_back(listener_to_json(listener));
  }
  return make_json_response(200, {{"listeners", std::move(listeners_json)}});
}

HandlerResult show_listener(const RequestContext& call) {
  const auto listener = WB_TRY(call.find_listener());
  return make_json_response(200, listener_to_json(listener));
}

HandlerResult delete_listener(const RequestContext& call) {
  const bool discard = WB_TRY(call.get_bool_parameter("discard"));
  if (discard && !call.caller.permissions.role)
    return fail(Code::forbidden, "only an admin may discard a backlog");
  const auto listener = WB_TRY(call.find_listener());
  WB_TRY(engine::remove_listener(call.context, listener, discard));
  call.services.engine.cancel_waiters(listener.id);
  return HttpResponse{204};
}

HandlerResult discard_listener_backlog(const RequestContext& call) {
  const auto body = WB_TRY(call.read_json_body({"parked"}));
  const auto* parked = body.if_contains("parked");
  if (parked != nullptr && !parked->is_bool()) return fail(Code::bad_request, "parked is true or false");
  const auto part = parked != nullptr && parked->get_bool() ? BacklogPart::parked : BacklogPart::queued;
  const auto listener = WB_TRY(call.find_listener());
  const auto count = WB_TRY(engine::discard_backlog(call.context, listener, part));
  call.audit_detail.detail =
      std::to_string(count) + (part == BacklogPart::parked ? " parked messages" : " messages");
  return make_json_response(200, {{"givenUp", count}});
}

HandlerResult join_worker_group(const RequestContext& call) {
  const auto listener = WB_TRY(call.find_listener());
  WB_TRY(engine::wait_for_worker_heartbeats(call.context, listener));
  return make_json_response(200, listener_to_json(listener));
}

HandlerResult list_parked_messages(const RequestContext& call) {
  const int limit = WB_TRY(call.get_int_parameter("limit", 100, 1, limits::max_pull_messages));
  const auto after_sequence = parse_integer(call.request.query.find("after").value_or("0"));
  if (!after_sequence) return fail(Code::bad_request, "after is the sequence of the last message seen");
  const auto listener = WB_TRY(call.find_listener());
  const auto parked = WB_TRY(call.context.deliveries.list_parked(listener.id, *after_sequence, limit));
  json::array messages;
  for (const auto& delivery : parked) {
    WB_TRY(call.caller.check_subject_access(delivery.subject));
    auto message = delivery_to_json(delivery);
    message["reason"] = delivery.rejection_reason;
    message["payloadUrl"] = get_payload_url(delivery);
    messages.push_back(std::move(message));
  }
  return make_json_response(200, {{"messages", std::move(messages)}});
}

HandlerResult replay_parked_messages(const RequestContext& call) {
  const auto body = WB_TRY(call.read_json_body({"sequences"}));
  std::vector<std::int64_t> sequences;
  if (const auto* list = body.if_contains("sequences")) {
    if (!list->is_array() || list->get_array().empty() ||
        !std::ranges::all_of(list->get_array(), &json::value::is_int64)) {
      return fail(Code::bad_request,
                  "sequences is a list of one or more numbers; leave it out to replay all");
    }
    for (const auto& item : list->get_array()) sequences.push_back(item.get_int64());
  }
  const auto listener = WB_TRY(call.find_listener());
  const auto count = WB_TRY(engine::replay_parked(call.context, listener, sequences));
  call.audit_detail.detail = std::to_string(count) + " messages";
  return make_json_response(200, {{"replayed", count}});
}

}  // namespace

std::vector<Route> get_listener_routes() {
  return {{"GET", "/v1/listeners", list_listeners, needs::viewer_or_subjects},
          {"POST", "/v1/listeners", create_reliable_listener, needs::admin_or_subjects, "listen"},
          {"PUT", "/v1/listeners/{name}", put_listener, needs::admin_or_subjects, "register-listener"},
          {"GET", "/v1/listeners/{name}", show_listener, needs::viewer_or_subjects},
          {"DELETE", "/v1/listeners/{name}", delete_listener, needs::admin_or_subjects, "remove-listener"},
          {"POST", "/v1/listeners/{name}/give-up", discard_listener_backlog, needs::operator_role, "give-up"},
          {"POST", "/v1/listeners/{name}/join", join_worker_group, needs::admin_or_subjects},
          {"GET", "/v1/listeners/{name}/parked", list_parked_messages, needs::viewer_or_subjects},
          {"POST", "/v1/listeners/{name}/replay", replay_parked_messages, needs::operator_role, "replay"}};
}

}  // namespace waybill::api
