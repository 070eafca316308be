#include <fmt/core.h>
#include <openssl/evp.h>

#include "gateway/api/request_context.hpp"
#include "gateway/base/limits.hpp"
#include "gateway/engine/bridges/uploads.hpp"
#include "gateway/engine/cluster/cluster.hpp"
#include "gateway/model/field_names.hpp"

// Routes for message traffic: publish, pull and confirm.
namespace waybill::api {
namespace {

HandlerResult publish_message(const RequestContext& call) {
  auto fields = call.request.query;
  WB_TRY(call.caller.check_subject_access(call.path_parameters.front()));
  // A draining node still accepts a response, since it completes a request that is in flight.
  if (!call.path_parameters.front().ends_with(to_string(Suffix::responder_response)))
    WB_TRY(call.context.cluster.check_not_draining());
  // The gateway publishes on the advisory subject on the caller's behalf.
  for (const auto& [name, value] : fields) {
    if (iequals(name, field::advisory_subject) && !value.empty())
      WB_TRY(call.caller.check_subject_access(value));
  }
  const auto content_type = call.request.headers.get("Content-Type");
  // curl sends this Content-Type by default.
  if (!fields.find(field::content_type) && content_type != "application/x-www-form-urlencoded") {
    fields.set_unless_empty(field::content_type, content_type);
  }
  const auto publish_result = WB_TRY(
      call.services.engine.publisher.publish(call.path_parameters.front(), fields, *call.request.body));
  return make_publish_response(publish_result);
}

HandlerResult upload_payload(const RequestContext& call) {
  WB_TRY(call.context.cluster.check_not_draining());
  const auto stored = WB_TRY(engine::store_upload(call.context, *call.request.body));
  return make_json_response(201,
                            {{"payloadUrl", stored.url}, {"size", stored.size}, {"sha256", stored.sha256}});
}

void write_base64(json::string& output, std::string_view bytes) {
  // OpenSSL also writes a NUL terminator, for which json::string reserves a byte.
  output.resize((bytes.size() + 2) / 3 * 4);
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(output.data()),
                  reinterpret_cast<const unsigned char*>(bytes.begin()), static_cast<int>(bytes.size()));
}

HttpResponse make_pull_response(const engine::PullResult& pull_result) {
  json::object response_body;
  auto& messages = response_body["messages"].emplace_array();
  for (const auto& delivery : pull_result.messages) {
    auto message = delivery_to_json(delivery);
    // An unreadable payload must not block the other messages; a GET of its payloadUrl returns the error.
    const auto inline_payload = delivery.payload.size() <= limits::max_inline_blob_bytes
                                    ? delivery.payload.read(limits::max_inline_blob_bytes)
                                    : fail(Code::too_large, "");
    if (inline_payload) {
      write_base64(message["payload"].emplace_string(), *inline_payload);
    } else {
      message["payloadUrl"] = get_payload_url(delivery);
    }
    messages.push_back(std::move(message));
  }
  if (pull_result.lost_count > 0) response_body["lost"] = pull_result.lost_count;
  return make_json_response(200, response_body);
}

// A listener whose subject was changed can hold messages that the caller's subjects do not cover.
Status check_pulled_subjects(const Caller& caller, const engine::PullResult& pull_result) {
  if (caller.permissions.role) return {};
  for (const auto& message : pull_result.messages) WB_TRY(caller.check_subject_access(message.subject));
  return {};
}

Result<std::string> get_worker_name(const RequestContext& call, bool is_required) {
  auto worker = call.get_parameter("worker");
  if (worker.empty() && is_required)
    return fail(Code::bad_request, "this needs the parameter worker, the worker's name");
  if (worker.size() > limits::max_name_chars || !is_printable(worker)) {
    return fail(Code::bad_request,
                fmt::format("a worker's name is printable text of at most {} bytes", limits::max_name_chars));
  }
  return worker;
}

Result<Duration> validate_lease(const Result<Duration>& lease) {
  if (!lease || *lease > Duration::zero()) return lease;
  return fail(Code::bad_request, "a lease must be longer than zero");
}

HandlerResult pull_messages(const RequestContext& call) {
  constexpr int max_parameter_value = 1'000'000;
  engine::PullRequest request;
  request.max_count = WB_TRY(call.get_int_parameter("max", request.max_count, 1, limits::max_pull_messages));
  request.timeout = WB_TRY(call.get_duration_parameter("wait", request.timeout, limits::max_pull_wait));
  request.lease_duration = WB_TRY(
      validate_lease(call.get_duration_parameter("lease", request.lease_duration, limits::max_duration)));
  request.weight = WB_TRY(call.get_int_parameter("weight", request.weight, 0, max_parameter_value));
  if (const int tasks = WB_TRY(call.get_int_parameter("tasks", 0, 1, max_parameter_value)); tasks > 0)
    request.max_unconfirmed = tasks;
  request.worker = WB_TRY(get_worker_name(call, request.max_unconfirmed.has_value()));
  const auto listener = WB_TRY(call.find_listener());
  if (listener.kind == ListenerKind::unclaimed)
    return fail(Code::conflict, "register a listener that matches these messages, and pull from that");
  request.is_disconnected = [responder = call.responder] { return responder->is_disconnected(); };
  request.authorize = [&authenticator = call.services.authenticator, caller = call.caller] {
    return authenticator.revalidate(caller);
  };
  request.on_done = [responder = call.responder, caller = call.caller](
                        const Result<engine::PullResult>& pull_result, std::function<void(bool)> on_sent) {
    const auto access_status =
        pull_result ? check_pulled_subjects(caller, *pull_result) : std::unexpected(pull_result.error());
    if (access_status) return responder->respond(make_pull_response(*pull_result), std::move(on_sent));
    on_sent(false);
    responder->respond(make_problem_response(access_status.error()));
  };
  call.services.engine.pull_dispatcher.pull(listener, std::move(request));
  return std::nullopt;
}

Result<std::vector<DeliveryId>> parse_delivery_ids(const json::object& body, const Listener& listener) {
  const auto* list = body.if_contains("deliveries");
  if (list == nullptr || !list->is_array())
    return fail(Code::bad_request,
                "the body needs deliveries, a list of the delivery values of pulled messages");
  std::vector<DeliveryId> ids;
  for (const auto& item : list->get_array()) {
    const auto id = item.is_string() ? DeliveryId::parse(item.get_string()) : std::nullopt;
    if (!id || id->listener != listener.id) {
      return fail(Code::bad_request,
                  fmt::format("item {} of deliveries is not the delivery value of a message pulled from {}",
                              ids.size() + 1, listener.name));
    }
    ids.push_back(*id);
  }
  return ids;
}

HandlerResult update_deliveries(
    const RequestContext& call, const json::object& body, std::string_view count_key,
    const std::function<DeliveryUpdates(const std::vector<DeliveryId>&)>& operation) {
  const auto listener = WB_TRY(call.find_listener());
  const auto ids = WB_TRY(parse_delivery_ids(body, listener));
  const auto updates = WB_TRY(operation(ids));
  std::set<DeliveryId> stale_ids(ids.begin(), ids.end());
  for (const auto& update : updates) stale_ids.erase(update.id);
  json::array stale;
  for (const auto& id : stale_ids) stale.emplace_back(id.to_string());
  return make_json_response(200, {{count_key, updates.size()}, {"stale", std::move(stale)}});
}

HandlerResult confirm_deliveries(const RequestContext& call) {
  const auto body = WB_TRY(call.read_json_body({"deliveries"}));
  return update_deliveries(call, body, "confirmed", [&](const auto& ids) {
    return call.context.deliveries.confirm(ids, call.context.make_delivery_transition_function());
  });
}

HandlerResult reject_deliveries(const RequestContext& call) {
  const auto body = WB_TRY(call.read_json_body({"deliveries", "reason"}));
  auto reason = WB_TRY(get_string_member(body, "reason")).substr(0, limits::kib);
  if (reason.empty()) reason = "no reason was given";
  return update_deliveries(call, body, "rejected", [&](const auto& ids) {
    return call.context.deliveries.reject(ids, reason, now(),
                                          call.context.make_delivery_transition_function());
  });
}

HandlerResult extend_leases(const RequestContext& call) {
  const auto body = WB_TRY(call.read_json_body({"deliveries", "lease"}));
  const auto text = WB_TRY(get_string_member(body, "lease"));
  const auto requested_lease =
      text.empty()
          ? call.get_duration_parameter("lease", engine::PullRequest().lease_duration, limits::max_duration)
          : parse_duration(text);
  const auto lease = WB_TRY(validate_lease(requested_lease));
  return update_deliveries(call, body, "extended", [&](const auto& ids) {
    return call.context.deliveries.extend_leases(ids, now() + lease);
  });
}

HandlerResult update_worker_leases(const RequestContext& call, std::string_view count_key,
                                   decltype(&DeliveryQueue::extend_worker_leases) operation,
                                   Duration lease_duration) {
  const auto worker = WB_TRY(get_worker_name(call, true));
  const auto listener = WB_TRY(call.find_listener());
  const auto updates =
      WB_TRY((call.context.deliveries.*operation)(listener.id, worker, now() + lease_duration));
  return make_json_response(200, {{count_key, updates.size()}});
}

HandlerResult handle_worker_heartbeat(const RequestContext& call) {
  return update_worker_leases(call, "tasks", &DeliveryQueue::extend_worker_leases, limits::heartbeat_timeout);
}

HandlerResult release_worker_leases(const RequestContext& call) {
  return update_worker_leases(call, "released", &DeliveryQueue::release_worker_leases, {});
}

HandlerResult download_message_payload(const RequestContext& call) {
  const auto id = WB_TRY(call.get_path_id("message"));
  const auto message = WB_TRY(call.context.deliveries.load_message(id));
  WB_TRY(call.caller.check_subject_access(message.subject));
  return make_download_response(message.payload, message.fields.get(field::content_type));
}

}  // namespace

HttpResponse make_publish_response(const engine::PublishResult& publish_result) {
  return make_json_response(publish_result.is_duplicate ? 200 : 202,
                            {{"conversation", publish_result.conversation.text()},
                             {"transactionID", publish_result.transaction_id},
                             {"duplicate", publish_result.is_duplicate}});
}

json::object delivery_to_json(const Delivery& delivery) {
  json::object message{{"delivery", delivery.id.to_string()}, {"id", delivery.message.text()},
                       {"subject", delivery.subject},         {"sequence", delivery.id.sequence},
                       {"attempt", delivery.id.attempt},      {"size", delivery.payload.size()}};
  auto& fields = message["fields"].emplace_object();
  for (const auto& [name, value] : delivery.fields) fields[name] = value;
  return message;
}

std::string get_payload_url(const Delivery& delivery) {
  return "/v1/messages/" + delivery.message.text() + "/payload";
}

std::vector<Route> get_message_routes() {
  return {{"POST", "/v1/subjects/{subject...}", publish_message, needs::admin_or_subjects},
          {"POST", "/v1/uploads", upload_payload, needs::admin_or_subjects},
          {"POST", "/v1/listeners/{name}/pull", pull_messages, needs::admin_or_subjects},
          {"POST", "/v1/listeners/{name}/confirm", confirm_deliveries, needs::admin_or_subjects},
          {"POST", "/v1/listeners/{name}/reject", reject_deliveries, needs::admin_or_subjects},
          {"POST", "/v1/listeners/{name}/extend", extend_leases, needs::admin_or_subjects},
          {"POST", "/v1/listeners/{name}/heartbeat", handle_worker_heartbeat, needs::admin_or_subjects},
          {"POST", "/v1/listeners/{name}/release", release_worker_leases, needs::admin_or_subjects},
          {"GET", "/v1/messages/{id}/payload", download_message_payload, needs::operator_role_or_subjects,
           "view-payload"}};
}

}  // namespace waybill::api
