#include "gateway/client/subscription.hpp"

#include "gateway/base/id.hpp"
#include "gateway/client/json.hpp"
#include "gateway/client/limits.hpp"
#include "protocols/formats/opaque.hpp"

namespace waybill::client {
namespace {

Result<PrefetchBuffer::PulledMessage> parse_pulled_message(const Gateway& gateway, const json::object& item) {
  Delivery message;
  message.subject = get_string(item, "subject");
  message.fields = get_fields(item, "fields");
  message.id = get_string(item, "id");
  message.sequence = get_integer(item, "sequence");
  message.attempt = get_integer(item, "attempt");
  if (item.contains("payloadUrl")) {
    message.payload = gateway.download(get_string(item, "payloadUrl"), get_integer(item, "size"));
  } else {
    auto bytes = WB_TRY(formats::decode_opaque(get_string(item, "payload")));
    message.payload = Stream::of(std::move(bytes));
  }
  return PrefetchBuffer::PulledMessage{std::move(message), get_string(item, "delivery")};
}

}  // namespace

std::string make_listener_path(std::string_view name) { return "/v1/listeners/" + percent_encode(name); }

Subscription::Subscription(Gateway gateway, ListenerOptions options)
    : gateway_(std::move(gateway)), options_(std::move(options)), path_(make_listener_path(options_.name)) {
  if (options_.worker.empty()) options_.worker = Id::make().text();
}

Status Subscription::subscribe(const CallOptions& call_options) {
  if (!is_reliable()) return subscribe_certified(call_options);
  const auto request = make_json_call("POST", "/v1/listeners", {{"subject", options_.subject}});
  const auto listener = WB_TRY(call_api(gateway_, request, call_options));
  path_ = make_listener_path(get_string(listener, "name"));
  return {};
}

// Preserves the attributes that the options leave empty, so that a listener from trading.yaml is not
// modified.
Status Subscription::subscribe_certified(const CallOptions& call_options) const {
  const auto lookup_result = call_api(gateway_, {.path = path_}, call_options);
  if (!lookup_result && (lookup_result.error().code != Code::not_found || options_.subject.empty())) {
    return std::unexpected(lookup_result.error());
  }
  const auto existing_listener = lookup_result.value_or(json::object());
  json::object new_definition;
  bool has_changes = false;
  for (const auto& [key, requested] : Fields{{"subject", options_.subject},
                                             {"description", options_.description},
                                             {"kind", options_.tap ? "tap" : ""}}) {
    const auto current = get_string(existing_listener, key);
    if (!requested.empty() || !current.empty()) new_definition[key] = requested.empty() ? current : requested;
    has_changes |= !requested.empty() && requested != current;
  }
  if (has_changes) WB_TRY(gateway_.call(make_json_call("PUT", path_, new_definition), call_options));
  if (options_.give_up_backlog)
    WB_TRY(gateway_.call({.method = "POST", .path = path_ + "/give-up"}, call_options));
  WB_TRY(gateway_.call({.method = "POST", .path = path_ + "/join"}, call_options));
  return {};
}

Call Subscription::make_worker_call(const std::string& action) const {
  return {.method = "POST", .path = path_ + "/" + action, .query = {{"worker", options_.worker}}};
}

Result<Subscription::PullResult> Subscription::pull(int max_messages, const CallOptions& call_options) const {
  auto request = make_worker_call("pull");
  request.query.set_all({{"max", std::to_string(max_messages)},
                         {"wait", format_duration(limits::client_pull_timeout)},
                         {"lease", format_duration(limits::heartbeat_timeout)},
                         {"weight", std::to_string(options_.weight)},
                         {"tasks", std::to_string(options_.tasks)}});
  const auto response = WB_TRY(call_api(gateway_, request, call_options));
  PullResult batch{.lost_count = get_integer(response, "lost")};
  for (const json::object& item : get_objects(response, "messages")) {
    auto pulled = WB_TRY(parse_pulled_message(gateway_, item));
    batch.messages.push_back(std::move(pulled));
  }
  return batch;
}

Status Subscription::release(const CallOptions& call_options) const {
  WB_TRY(gateway_.call(is_reliable() ? Call{.method = "DELETE", .path = path_} : make_worker_call("release"),
                       call_options));
  return {};
}

Status Subscription::send_heartbeat() const {
  WB_TRY(gateway_.call(make_worker_call("heartbeat"), {.idle_timeout = limits::heartbeat_timeout}));
  return {};
}

Result<std::set<std::string>> Subscription::settle(const PrefetchBuffer::SettlementBatch& batch,
                                                   const CallOptions& call_options) const {
  json::array deliveries;
  for (const auto& [token, key] : batch.keys_by_token) deliveries.emplace_back(token);
  json::object body;
  body["deliveries"] = std::move(deliveries);
  if (batch.rejection_reason) body["reason"] = *batch.rejection_reason;
  const auto request =
      make_json_call("POST", path_ + (batch.rejection_reason ? "/reject" : "/confirm"), body);
  const auto response = WB_TRY(call_api(gateway_, request, call_options));
  std::set<std::string> stale_tokens;
  for (const auto& token : get_array(response, "stale")) {
    if (token.is_string()) stale_tokens.emplace(token.get_string());
  }
  return stale_tokens;
}

}  // namespace waybill::client
