#include <fmt/core.h>

#include "gateway/api/admin/secrets.hpp"
#include "gateway/api/limits.hpp"
#include "gateway/api/request_context.hpp"
#include "gateway/config/pki/certificates.hpp"

namespace waybill::api {
namespace {

AccountStore& get_account_store(const RequestContext& call) { return call.services.authenticator.accounts; }

// Clears the credential cache, so that a change that revokes permissions takes effect on this node at once.
HandlerResult finish_revocation(const RequestContext& call, const Status& update_status) {
  call.services.authenticator.clear_cache();
  WB_TRY(update_status);
  return HttpResponse{204};
}

Result<std::string> parse_new_name(const RequestContext& call, const json::object& body) {
  auto name = WB_TRY(get_string_member(body, "name"));
  if (!is_valid_name(name))
    return fail(Code::bad_request,
                quote(name) + " is no name; use up to 128 letters, digits, '.', '_' and '-'");
  call.audit_detail.target = name;
  return name;
}

Result<std::optional<AccessRole>> parse_role(const RequestContext& call, const json::object& body) {
  const auto text = WB_TRY(get_string_member(body, "role"));
  if (!text.empty()) call.audit_detail.detail = "role " + text;
  return parse_enum_parameter<AccessRole>("role", text);
}

json::object user_to_json(const User& user) {
  return {{"name", user.name}, {"role", to_string(user.role)}, {"createdAt", format_time(user.created_at)}};
}

HandlerResult list_users(const RequestContext& call) {
  const auto users = WB_TRY(get_account_store(call).list_users());
  return make_json_response(200, {{"users", to_json_array(users, user_to_json)}});
}

HandlerResult add_user(const RequestContext& call) {
  const auto body = WB_TRY(call.read_json_body({"name", "role", "password"}));
  User user{.created_at = get_wall_time()};
  user.name = WB_TRY(parse_new_name(call, body));
  user.role = WB_TRY(parse_role(call, body)).value_or(AccessRole::viewer);
  const auto password = WB_TRY(get_string_member(body, "password"));
  user.password_hash = WB_TRY(hash_password(password));
  WB_TRY(get_account_store(call).add_user(user));
  return make_json_response(201, user_to_json(user));
}

HandlerResult update_user(const RequestContext& call) {
  const auto body = WB_TRY(call.read_json_body({"role", "password"}));
  const auto role = WB_TRY(parse_role(call, body));
  std::string password_hash;
  if (body.contains("password")) {
    const auto password = WB_TRY(get_string_member(body, "password"));
    password_hash = WB_TRY(hash_password(password));
    call.audit_detail.detail += role ? ", new password" : "new password";
  }
  if (!role && password_hash.empty()) return fail(Code::bad_request, "the body needs a role or a password");
  return finish_revocation(
      call, get_account_store(call).update_user(call.path_parameters.front(), role, password_hash));
}

HandlerResult remove_user(const RequestContext& call) {
  return finish_revocation(call, get_account_store(call).remove_user(call.path_parameters.front()));
}

json::object token_to_json(const Token& token) {
  const auto& [role, subjects] = token.permissions;
  json::object object{
      {"name", token.name}, {"createdAt", format_time(token.created_at)}, {"createdBy", token.created_by}};
  if (role) object["role"] = to_string(*role);
  if (!role) object["subjects"] = json::array(subjects.begin(), subjects.end());
  if (token.expires_at) object["expiresAt"] = format_time(*token.expires_at);
  return object;
}

Result<Permissions> parse_permissions(const RequestContext& call, const json::object& body) {
  Permissions permissions;
  permissions.role = WB_TRY(parse_role(call, body));
  if (const auto* list = body.if_contains("subjects")) {
    if (!list->is_array() || list->get_array().size() > bounds::max_token_subjects ||
        !std::ranges::all_of(list->get_array(), &json::value::is_string)) {
      return fail(Code::bad_request,
                  fmt::format("subjects is a list of up to {} strings", bounds::max_token_subjects));
    }
    for (const auto& item : list->get_array())
      WB_TRY(check_pattern(permissions.subjects.emplace_back(item.get_string())));
  }
  if (permissions.role.has_value() != permissions.subjects.empty())
    return fail(Code::bad_request, "a token has either a role or subjects");
  if (!permissions.role) call.audit_detail.detail = "subjects " + join(permissions.subjects, ", ");
  return permissions;
}

HandlerResult list_tokens(const RequestContext& call) {
  const auto tokens = WB_TRY(get_account_store(call).list_tokens());
  return make_json_response(200, {{"tokens", to_json_array(tokens, token_to_json)}});
}

HandlerResult create_token(const RequestContext& call) {
  const auto body = WB_TRY(call.read_json_body({"name", "role", "subjects", "lifetime"}));
  Token token{.created_at = get_wall_time(), .created_by = call.caller.name};
  token.name = WB_TRY(parse_new_name(call, body));
  if (token.name == "admin_token")
    return fail(Code::conflict, "that is the name of the token in waybill.yaml");
  token.permissions = WB_TRY(parse_permissions(call, body));
  if (const auto lifetime = WB_TRY(get_string_member(body, "lifetime")); !lifetime.empty())
    token.expires_at = token.created_at + WB_TRY(parse_duration(lifetime));
  const auto secret = "wb_" + WB_TRY(config::generate_token());
  WB_TRY(get_account_store(call).add_token(token, hash_secret(secret)));
  auto response_body = token_to_json(token);
  response_body["token"] = secret;
  return make_json_response(201, response_body);
}

HandlerResult revoke_token(const RequestContext& call) {
  return finish_revocation(call, get_account_store(call).remove_token(call.path_parameters.front()));
}

json::object admin_event_to_json(const AdminEvent& event) {
  return {{"number", event.number}, {"at", format_time(event.timestamp)},
          {"actor", event.actor},   {"address", event.address},
          {"action", event.action}, {"target", event.target},
          {"status", event.status}, {"detail", event.detail}};
}

HandlerResult list_admin_events(const RequestContext& call) {
  const int limit = WB_TRY(call.get_int_parameter("limit", 100, 1, bounds::max_page_size));
  const auto before_number = WB_TRY(call.get_cursor());
  const auto events = WB_TRY(get_account_store(call).list_events(before_number, limit));
  json::object response_body{{"events", to_json_array(events, admin_event_to_json)}, {"next", nullptr}};
  if (std::ssize(events) == limit) response_body["next"] = events.back().number;
  return make_json_response(200, response_body);
}

}  // namespace

std::vector<Route> get_account_routes() {
  return {{"GET", "/v1/users", list_users, needs::admin},
          {"POST", "/v1/users", add_user, needs::admin, "add-user"},
          {"PATCH", "/v1/users/{name}", update_user, needs::admin, "change-user"},
          {"DELETE", "/v1/users/{name}", remove_user, needs::admin, "remove-user"},
          {"GET", "/v1/tokens", list_tokens, needs::admin},
          {"POST", "/v1/tokens", create_token, needs::admin, "create-token"},
          {"DELETE", "/v1/tokens/{name}", revoke_token, needs::admin, "revoke-token"},
          {"GET", "/v1/admin-events", list_admin_events, needs::admin}};
}

}  // namespace waybill::api
