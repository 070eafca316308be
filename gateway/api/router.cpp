#include <spdlog/spdlog.h>

#include "gateway/api/admin/admin_log.hpp"
#include "gateway/api/request_context.hpp"
#include "gateway/api/route_schema.hpp"
#include "gateway/engine/http_status.hpp"

namespace waybill::api {
namespace {

// Returns the variable segments of `path` if it matches `pattern`.
std::optional<std::vector<std::string>> match_path(std::string_view pattern, std::string_view path) {
  std::vector<std::string> path_parameters;
  for (auto open_brace = pattern.find('{'); open_brace != std::string_view::npos;
       open_brace = pattern.find('{')) {
    if (!path.starts_with(pattern.substr(0, open_brace))) return std::nullopt;
    path.remove_prefix(open_brace);
    const auto close_brace = pattern.find('}');
    const auto length =
        pattern.substr(0, close_brace).ends_with("...") ? path.size() : std::min(path.find('/'), path.size());
    if (length == 0) return std::nullopt;
    path_parameters.emplace_back(path.substr(0, length));
    path.remove_prefix(length);
    pattern.remove_prefix(close_brace + 1);
  }
  if (pattern != path) return std::nullopt;
  return path_parameters;
}

Status authorize_route(const Route& route, const Caller& caller) {
  const auto& [min_role, allows_subject_token] = route.required_access;
  if (!caller.permissions.role) {
    if (allows_subject_token) return {};
    return fail(Code::forbidden, "a token that is limited to subjects cannot make this call");
  }
  if (caller.permissions.role < min_role) {
    return fail(Code::forbidden,
                fmt::format("this needs the role {}, and {} has the role {}", to_string(*min_role),
                            caller.name, to_string(*caller.permissions.role)));
  }
  // Message traffic is too frequent to log, and a session must not access payloads without an admin log
  // entry.
  if (min_role == AccessRole::admin && route.action.empty() && allows_subject_token &&
      !caller.session_digest.empty())
    return fail(Code::forbidden, "this call is for private processes, and needs a token");
  return {};
}

HandlerResult handle_call(const Route& route, const RouteSchema& schema, const RequestContext& call) {
  if (route.required_access.min_role) {
    call.caller = WB_TRY(call.services.authenticator.authenticate_request(call.request));
    WB_TRY(authorize_route(route, call.caller));
  }
  WB_TRY(schema.validate_query(call.request.query));
  return route.handler(call);
}

using RouteTable = std::vector<std::pair<Route, RouteSchema>>;

HandlerResult dispatch_request(const RouteTable& routes, AdminLog& admin_log, RequestContext call) {
  const auto& request = call.request;
  std::vector<std::string> allowed_methods;
  for (const auto& [route, schema] : routes) {
    auto path_parameters = match_path(route.path, request.path);
    if (!path_parameters) continue;
    if (route.method != request.method && !(route.method == "GET" && request.method == "HEAD")) {
      if (std::ranges::count(allowed_methods, route.method) == 0) allowed_methods.emplace_back(route.method);
      continue;
    }
    call.path_parameters = std::move(*path_parameters);
    return admin_log.record_call(route, schema, call, handle_call(route, schema, call));
  }
  WB_TRY(call.services.authenticator.authenticate_request(request));
  if (allowed_methods.empty()) return fail(Code::not_found, "the API has no " + quote(request.path));
  auto response = make_problem_response(
      {Code::bad_request, quote(request.path) + " takes " + join(allowed_methods, ", ")}, {{"status", 405}});
  response.headers.add("Allow", join(allowed_methods, ", "));
  return response;
}

}  // namespace

HttpHandler make_private_handler(const Services& services) {
  RouteTable routes;
  for (const auto& group :
       {get_message_routes(), get_listener_routes(), get_conversation_routes(), get_node_routes(),
        get_search_routes(), get_bulk_routes(), get_overview_routes(), get_trading_routes(),
        get_session_routes(), get_account_routes(), get_monitoring_routes()}) {
    for (const auto& route : group) routes.emplace_back(route, RouteSchema(route.method, route.path));
  }
  return [services, routes = std::move(routes), admin_log = std::make_shared<AdminLog>()](
             const HttpRequest& request, const std::shared_ptr<ResponseWriter>& responder) {
    auto result =
        dispatch_request(routes, *admin_log, {services, services.engine.context, request, responder});
    if (!result && result.error().code == Code::internal)
      spdlog::error("{} {}: {}", request.method, quote(request.path), result.error().message);
    if (!result) return responder->respond(make_problem_response(result.error()));
    if (!*result) return;
    auto& headers = (*result)->headers;
    if (!headers.find("Cache-Control")) headers.add("Cache-Control", "no-store");
    responder->respond(std::move(**result));
  };
}

HttpHandler make_public_handler(engine::Engine& engine) {
  return [&engine](const HttpRequest& request, const std::shared_ptr<ResponseWriter>& responder) {
    std::string_view path = request.path;
    if (path.ends_with('/')) path.remove_suffix(1);
    const bool is_as2 = iequals(path, "/as2");
    if (!is_as2 && !iequals(path, "/EZComm") && !iequals(path, "/dmz/EZComm")) {
      return responder->respond(engine::make_text_response(404, "documents are posted to /as2 or /EZComm"));
    }
    if (request.method != "POST") {
      auto response = engine::make_text_response(405, "this address takes documents by POST");
      response.headers.add("Allow", "POST");
      return responder->respond(std::move(response));
    }
    is_as2 ? engine.receive_as2(request, responder) : engine.receive_ezcomm(request, responder);
  };
}

}  // namespace waybill::api
