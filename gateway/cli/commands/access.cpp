#include <fmt/core.h>
#include <termios.h>
#include <unistd.h>

#include <iostream>

#include "gateway/base/byte_order_mark.hpp"
#include "gateway/cli/commands/api_client.hpp"
#include "gateway/cli/commands/command_registry.hpp"
#include "gateway/cli/commands/output.hpp"

namespace waybill::cli {
namespace {

Result<std::string> read_password_line() {
  std::string line;
  std::getline(std::cin, line);
  if (line.ends_with('\r')) line.pop_back();
  if (has_utf16_bom(line)) return fail(Code::bad_request, "the password is UTF-16 text; give it in UTF-8");
  return std::string(strip_utf8_bom(line));
}

// The password is never a command-line argument, which other users of the machine could read.
Result<std::string> read_password() {
  termios original_mode{};
  if (tcgetattr(STDIN_FILENO, &original_mode) != 0) return read_password_line();
  auto no_echo_mode = original_mode;
  no_echo_mode.c_lflag &= ~static_cast<tcflag_t>(ECHO);
  tcsetattr(STDIN_FILENO, TCSAFLUSH, &no_echo_mode);
  print_notice("Password:");
  auto password = read_password_line();
  print_notice("The same again:");
  const auto repeated_password = read_password_line();
  tcsetattr(STDIN_FILENO, TCSAFLUSH, &original_mode);
  if (password && repeated_password && *password != *repeated_password)
    return fail(Code::bad_request, "the two passwords differ");
  return password;
}

std::string make_resource_path(const std::string& collection_path, const Arguments& arguments) {
  return collection_path + '/' + client::percent_encode(arguments.get_string("NAME"));
}

Status change_account(const Arguments& arguments, const client::Call& call, std::string_view success_text) {
  WB_TRY(call_api(arguments, call));
  print_line(fmt::format("{} {}", success_text, arguments.get_string("NAME")));
  return {};
}

Status list_users(const Arguments& arguments) {
  const auto response = WB_TRY(call_api(arguments, {.path = "/v1/users"}));
  if (print_json_if_requested(arguments, response)) return {};
  TableRows rows{{"NAME", "ROLE", "ADDED"}};
  for (const json::object& user : get_objects(response, "users"))
    rows.push_back({get_string(user, "name"), get_string(user, "role"), get_string(user, "createdAt")});
  print_table(rows);
  return {};
}

Status add_user(const Arguments& arguments) {
  const auto password = WB_TRY(read_password());
  const auto role = arguments.get_string("--role", "viewer");
  const json::object user{{"name", arguments.get_string("NAME")}, {"role", role}, {"password", password}};
  return change_account(arguments, client::make_json_call("POST", "/v1/users", user), "Added the " + role);
}

Status set_password(const Arguments& arguments) {
  const auto password = WB_TRY(read_password());
  const auto call =
      client::make_json_call("PATCH", make_resource_path("/v1/users", arguments), {{"password", password}});
  return change_account(arguments, call, "Changed the password of");
}

Status set_role(const Arguments& arguments) {
  const auto call = client::make_json_call("PATCH", make_resource_path("/v1/users", arguments),
                                           {{"role", arguments.get_string("ROLE")}});
  return change_account(arguments, call, "Changed the role of");
}

Status remove_user(const Arguments& arguments) {
  return change_account(arguments, {"DELETE", make_resource_path("/v1/users", arguments)}, "Removed");
}

Status list_admin_events(const Arguments& arguments) {
  client::Call call{.path = "/v1/admin-events"};
  call.query.set_unless_empty("limit", arguments.get_string("--limit"));
  call.query.set_unless_empty("after", arguments.get_string("--after"));
  const auto response = WB_TRY(call_api(arguments, call));
  if (print_json_if_requested(arguments, response)) return {};
  TableRows rows{{"NUMBER", "TIME", "WHO", "FROM", "ACTION", "TARGET", "STATUS", "DETAIL"}};
  for (const json::object& event : get_objects(response, "events")) {
    auto& row = rows.emplace_back();
    for (const auto* key : {"number", "at", "actor", "address", "action", "target", "status", "detail"})
      row.push_back(get_string(event, key));
  }
  print_table(rows);
  return {};
}

Status list_tokens(const Arguments& arguments) {
  const auto response = WB_TRY(call_api(arguments, {.path = "/v1/tokens"}));
  if (print_json_if_requested(arguments, response)) return {};
  TableRows rows{{"NAME", "ROLE", "SUBJECTS", "CREATED BY", "EXPIRES"}};
  for (const json::object& token : get_objects(response, "tokens")) {
    std::vector<std::string> subjects;
    for (const auto& subject : client::get_array(token, "subjects"))
      subjects.emplace_back(subject.as_string());
    rows.push_back({get_string(token, "name"), get_string(token, "role"), join(subjects, " "),
                    get_string(token, "createdBy"), get_string(token, "expiresAt")});
  }
  print_table(rows);
  return {};
}

Status create_token(const Arguments& arguments) {
  const auto subjects = arguments.get_all("--subject");
  const json::object request_body{{"name", arguments.get_string("NAME")},
                                  {"role", arguments.get_string("--role")},
                                  {"subjects", json::array(subjects.begin(), subjects.end())},
                                  {"lifetime", arguments.get_string("--lifetime")}};
  const auto token = WB_TRY(call_api(arguments, client::make_json_call("POST", "/v1/tokens", request_body)));
  if (print_json_if_requested(arguments, token)) return {};
  print_notice("Keep it now: it is not shown again.");
  print_line(get_string(token, "token"));
  return {};
}

Status revoke_token(const Arguments& arguments) {
  return change_account(arguments, {"DELETE", make_resource_path("/v1/tokens", arguments)}, "Revoked");
}

}  // namespace

void add_access_commands(Commands& commands) {
  const Option name_option{.names = "NAME", .help = "Its name", .required = true};
  const std::string roles_help = "viewer, operator or admin";
  commands.push_back({"user", "Manage who may sign in to the console"});
  commands.push_back({"user list", "List them", {make_json_option()}, list_users});
  commands.push_back({"user add",
                      "Add one; the password is asked for, or read from standard input",
                      {name_option, {"--role", "ROLE", roles_help + "; viewer by default"}},
                      add_user});
  commands.push_back(
      {"user password", "Set a new password, and end the user's sessions", {name_option}, set_password});
  commands.push_back({"user role", "Change a role", {name_option, {"ROLE", "", roles_help, true}}, set_role});
  commands.push_back({"user remove", "Remove one", {name_option}, remove_user});
  commands.push_back({"user log",
                      "List what admins did, newest first",
                      {{"--limit", "N", "At most so many; 100 by default"},
                       {"--after", "NUMBER", "Go on after this one"},
                       make_json_option()},
                      list_admin_events});
  commands.push_back({"token", "Manage the tokens of programs"});
  commands.push_back({"token list", "List them", {make_json_option()}, list_tokens});
  commands.push_back({"token create",
                      "Create one with a role or with subjects, and print it",
                      {name_option,
                       {"--role", "ROLE", roles_help},
                       {"--subject", "SUBJECT", "A subject that it may use; may hold * and >", false, true},
                       {"--lifetime", "DURATION", "When it expires; never by default"},
                       make_json_option()},
                      create_token});
  commands.push_back({"token revoke", "Revoke one", {name_option}, revoke_token});
}

}  // namespace waybill::cli
