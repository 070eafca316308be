#pragma once

#include <boost/json/object.hpp>

#include "gateway/api/api.hpp"

// The request context, route declarations and response helpers that all routes of the private API share.
namespace waybill::api {

namespace json = boost::json;

// One request to the private API. It holds references, and is valid only while the handler runs.
struct RequestContext {
  const Services& services;
  engine::Context& context;
  const HttpRequest& request;
  const std::shared_ptr<ResponseWriter>& responder;
  // The variable segments of the path, in order.
  std::vector<std::string> path_parameters;
  // Has no permissions if the route allows anonymous access.
  mutable Caller caller;
  // What the handler adds to the request's admin log entry. Must not contain a secret.
  struct AuditDetail {
    std::string target;
    std::string detail;
  };
  mutable AuditDetail audit_detail;

  std::string get_parameter(std::string_view name) const { return request.query.get(name); }
  Result<int> get_int_parameter(std::string_view name, int default_value, int min_value, int max_value) const;
  Result<Duration> get_duration_parameter(std::string_view name, Duration default_value,
                                          Duration max_value) const;
  Result<bool> get_bool_parameter(std::string_view name) const;
  Result<Id> get_path_id(std::string_view resource_name) const;
  // The query parameter `after`, for a list in descending order.
  Result<std::int64_t> get_cursor() const;
  // The listener that the path names. Fails if the caller has no access to its subject.
  Result<Listener> find_listener() const;
  // An empty body is an empty object. A member that is not in `allowed_members` is an error.
  Result<json::object> read_json_body(std::initializer_list<std::string_view> allowed_members) const;
};

// std::nullopt if the handler has retained the response writer to respond asynchronously.
using HandlerResult = Result<std::optional<HttpResponse>>;

struct RequiredAccess {
  // If unset, the route needs no authentication.
  std::optional<AccessRole> min_role;
  // A token that is limited to subjects is also accepted; the handler must check subject access.
  bool allows_subject_token = false;
};

namespace needs {
inline constexpr RequiredAccess anonymous{};
inline constexpr RequiredAccess viewer{AccessRole::viewer};
inline constexpr RequiredAccess operator_role{AccessRole::operator_role};
inline constexpr RequiredAccess admin{AccessRole::admin};
inline constexpr RequiredAccess viewer_or_subjects{AccessRole::viewer, true};
inline constexpr RequiredAccess operator_role_or_subjects{AccessRole::operator_role, true};
inline constexpr RequiredAccess admin_or_subjects{AccessRole::admin, true};
}  // namespace needs

struct Route {
  std::string_view method;
  // A segment in braces matches any one segment; one that ends in "...}" matches the rest of the path.
  std::string_view path;
  HandlerResult (*handler)(const RequestContext&);
  RequiredAccess required_access = needs::admin;
  // The action name in the admin log. If empty, a request is logged only when it is denied.
  std::string_view action;
};

HttpResponse make_json_response(int status, const json::object& body);
HttpResponse make_problem_response(const Error& error, json::object members = {});
// Serves a stored document as a sandboxed attachment, so that a browser never executes it.
HttpResponse make_download_response(const Blob& content, const std::string& content_type);

// Returns an empty string if the member is absent or null.
Result<std::string> get_string_member(const json::object& object, std::string_view name);

// Returns std::nullopt if `text` is empty.
template <typename Enum>
Result<std::optional<Enum>> parse_enum_parameter(const std::string& name, std::string_view text) {
  const auto value = parse_enum<Enum>(text);
  if (value || text.empty()) return value;
  return fail(Code::bad_request, name + " is one of " + join_enum_names<Enum>() + "; not " + quote(text));
}

template <typename Item>
json::array to_json_array(const std::vector<Item>& items, json::object (*to_json)(const Item&)) {
  json::array array;
  for (const auto& item : items) array.push_back(to_json(item));
  return array;
}

std::vector<Route> get_session_routes();
std::vector<Route> get_account_routes();
std::vector<Route> get_search_routes();
std::vector<Route> get_bulk_routes();
std::vector<Route> get_overview_routes();
std::vector<Route> get_trading_routes();
std::vector<Route> get_message_routes();
std::vector<Route> get_listener_routes();
std::vector<Route> get_conversation_routes();
std::vector<Route> get_node_routes();
std::vector<Route> get_monitoring_routes();

// The representation used in lists, without events or headers.
json::object conversation_to_json(const Conversation& conversation);
// The response to a publish or a resend request.
HttpResponse make_publish_response(const engine::PublishResult& publish_result);
// The representation used in a pull response, without the payload.
json::object delivery_to_json(const Delivery& delivery);
std::string get_payload_url(const Delivery& delivery);

}  // namespace waybill::api
