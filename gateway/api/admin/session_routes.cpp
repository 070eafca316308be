#include "gateway/api/admin/secrets.hpp"
#include "gateway/api/request_context.hpp"

namespace waybill::api {
namespace {

HandlerResult show_session(const RequestContext& call) {
  const auto& caller = call.caller;
  return make_json_response(200, {{"name", caller.name},
                                  {"role", to_string(*caller.permissions.role)},
                                  {"isUser", !caller.user.empty()}});
}

Result<std::string> authenticate_and_create_session(const RequestContext& call, const json::object& body) {
  auto& authenticator = call.services.authenticator;
  if (const auto token = WB_TRY(get_string_member(body, "token")); !token.empty())
    return authenticator.create_session_from_token(std::string(trim(token)));
  const auto name = WB_TRY(get_string_member(body, "user"));
  const auto password = WB_TRY(get_string_member(body, "password"));
  // An unknown user name is not logged, since it may be a password typed into the wrong field.
  if (authenticator.accounts.find_user(name)) call.audit_detail.target = name;
  const auto user = WB_TRY(authenticator.check_password(name, password, call.request.network));
  return authenticator.create_session({.user = user.name});
}

HandlerResult sign_in(const RequestContext& call) {
  WB_TRY(check_same_origin(call.request));
  const auto body = WB_TRY(call.read_json_body({"user", "password", "token"}));
  const auto secret = WB_TRY(authenticate_and_create_session(call, body));
  call.caller = WB_TRY(call.services.authenticator.authenticate_session(secret));
  auto response = WB_TRY(show_session(call));
  response->headers.add("Set-Cookie",
                        call.services.authenticator.format_set_cookie_header(secret, call.request));
  return response;
}

HandlerResult sign_out(const RequestContext& call) {
  auto& authenticator = call.services.authenticator;
  WB_TRY(authenticator.accounts.remove_session(call.caller.session_digest));
  authenticator.clear_cache();
  return HttpResponse{204, {{"Set-Cookie", authenticator.format_set_cookie_header("", call.request)}}};
}

HandlerResult change_own_password(const RequestContext& call) {
  auto& authenticator = call.services.authenticator;
  if (call.caller.user.empty()) return fail(Code::bad_request, "only a user has a password");
  const auto body = WB_TRY(call.read_json_body({"current", "password"}));
  const auto current_password = WB_TRY(get_string_member(body, "current"));
  const auto password = WB_TRY(get_string_member(body, "password"));
  if (const auto user =
          authenticator.check_password(call.caller.user, current_password, call.request.network);
      !user) {
    if (user.error().code != Code::unauthenticated) return std::unexpected(user.error());
    return fail(Code::forbidden, "the current password is wrong");
  }
  const auto password_hash = WB_TRY(hash_password(password));
  WB_TRY(authenticator.accounts.update_user(call.caller.user, std::nullopt, password_hash));
  authenticator.clear_cache();
  const auto secret = WB_TRY(authenticator.create_session({.user = call.caller.user}));
  return HttpResponse{204, {{"Set-Cookie", authenticator.format_set_cookie_header(secret, call.request)}}};
}

}  // namespace

std::vector<Route> get_session_routes() {
  return {{"POST", "/v1/session", sign_in, needs::anonymous, "sign-in"},
          {"GET", "/v1/session", show_session, needs::viewer},
          {"DELETE", "/v1/session", sign_out, needs::viewer, "sign-out"},
          {"PUT", "/v1/session/password", change_own_password, needs::viewer, "change-password"}};
}

}  // namespace waybill::api
