#include <fmt/core.h>

#include "gateway/base/limits.hpp"
#include "gateway/cli/commands/api_client.hpp"
#include "gateway/cli/commands/command_registry.hpp"
#include "gateway/cli/commands/output.hpp"
#include "gateway/client/subscription.hpp"
#include "gateway/model/field_names.hpp"

namespace waybill::cli {
namespace {

std::string get_listener_path(const Arguments& arguments) {
  return client::make_listener_path(arguments.get_string("NAME"));
}

Status list_listeners(const Arguments& arguments) {
  const auto response = WB_TRY(call_api(arguments, {.path = "/v1/listeners"}));
  if (print_json_if_requested(arguments, response)) return {};
  TableRows rows{{"NAME", "KIND", "SUBJECT", "BACKLOG", "PARKED", "DESCRIPTION"}};
  for (const json::object& listener : get_objects(response, "listeners")) {
    rows.push_back(
        {get_string(listener, "name"), get_string(listener, "kind"), get_string(listener, "subject"),
         get_string(listener, "backlog") + (get_string(listener, "congested") == "true" ? " (full)" : ""),
         get_string(listener, "parked"), get_string(listener, "description")});
  }
  print_table(rows);
  return {};
}

Status show_listener(const Arguments& arguments) {
  const client::Call call{.path = get_listener_path(arguments)};
  const auto listener = WB_TRY(call_api(arguments, call));
  if (print_json_if_requested(arguments, listener)) return {};
  TableRows rows;
  for (const auto& member : listener) rows.push_back({member.key(), get_string(listener, member.key())});
  print_table(rows);
  return {};
}

Status add_listener(const Arguments& arguments) {
  const json::object request_body{{"subject", arguments.get_string("SUBJECT")},
                                  {"description", arguments.get_string("--description")},
                                  {"kind", arguments.has("--tap") ? "tap" : "certified"}};
  const auto listener =
      WB_TRY(call_api(arguments, client::make_json_call("PUT", get_listener_path(arguments), request_body)));
  if (print_json_if_requested(arguments, listener)) return {};
  print_line(fmt::format("{} listens to {}", arguments.get_string("NAME"), arguments.get_string("SUBJECT")));
  return {};
}

Status list_parked_messages(const Arguments& arguments) {
  client::Call call{.path = get_listener_path(arguments) + "/parked"};
  const auto limit = WB_TRY(arguments.get_count("--limit", 100, limits::max_pull_messages));
  call.query.set("limit", std::to_string(limit));
  call.query.set_unless_empty("after", arguments.get_string("--after"));
  const auto response = WB_TRY(call_api(arguments, call));
  if (print_json_if_requested(arguments, response)) return {};
  TableRows rows{{"SEQUENCE", "SUBJECT", "TRANSACTION", "ATTEMPTS", "SIZE", "REASON"}};
  for (const json::object& message : get_objects(response, "messages")) {
    rows.push_back({get_string(message, "sequence"), get_string(message, "subject"),
                    get_string(get_object(message, "fields"), field::transaction),
                    get_string(message, "attempt"), format_byte_size(get_integer(message, "size")),
                    get_string(message, "reason")});
  }
  print_table(rows);
  if (std::ssize(rows) > limit) print_notice("There may be more: add --after " + rows.back().front());
  return {};
}

Status replay_parked_messages(const Arguments& arguments) {
  json::array sequences;
  for (const auto& text : arguments.get_all("SEQUENCE")) {
    const auto sequence = parse_integer(text);
    if (!sequence) return fail(Code::bad_request, quote(text) + " is not a sequence number");
    sequences.emplace_back(*sequence);
  }
  client::Call call{.method = "POST", .path = get_listener_path(arguments) + "/replay"};
  if (!sequences.empty()) call = client::make_json_call("POST", call.path, {{"sequences", sequences}});
  const auto response = WB_TRY(call_api(arguments, call));
  const auto replayed_count = get_integer(response, "replayed");
  if (!print_json_if_requested(arguments, response))
    print_line(fmt::format("Queued again: {}", replayed_count));
  if (replayed_count >= std::ssize(sequences)) return {};
  return fail(Code::not_found,
              fmt::format("{} of those were not parked", std::ssize(sequences) - replayed_count));
}

Status remove_listener(const Arguments& arguments) {
  client::Call call{.method = "DELETE", .path = get_listener_path(arguments)};
  if (arguments.has("--discard")) call.query.add("discard", "true");
  WB_TRY(call_api(arguments, call));
  if (!print_json_if_requested(arguments, {{"removed", arguments.get_string("NAME")}}))
    print_line("Removed " + arguments.get_string("NAME"));
  return {};
}

}  // namespace

void add_listener_commands(Commands& commands) {
  const Option name_option{.names = "NAME", .help = "The listener", .required = true};
  commands.push_back({"listeners", "See and manage the listeners", {make_json_option()}, list_listeners});
  commands.push_back(
      {"listeners list", "List them, with their backlogs", {make_json_option()}, list_listeners});
  commands.push_back({"listeners show", "Show one", {name_option, make_json_option()}, show_listener});
  commands.push_back({"listeners add",
                      "Register one, whose backlog starts now",
                      {name_option,
                       {.names = "SUBJECT", .help = "May hold * and >", .required = true},
                       {"--description", "TEXT", "What it is for"},
                       {"--tap", "", "It only observes"},
                       make_json_option()},
                      add_listener});
  commands.push_back({"listeners parked",
                      "List the messages that kept failing",
                      {name_option,
                       {"--limit", "N", "At most so many; 100 by default"},
                       {"--after", "SEQUENCE", "Go on after this one"},
                       make_json_option()},
                      list_parked_messages});
  commands.push_back({"listeners replay",
                      "Queue parked messages again",
                      {name_option,
                       {.names = "SEQUENCE", .help = "Which; by default all", .is_repeatable = true},
                       make_json_option()},
                      replay_parked_messages});
  commands.push_back({"listeners remove",
                      "Remove one",
                      {name_option, {"--discard", "", "Give up its backlog"}, make_json_option()},
                      remove_listener});
}

}  // namespace waybill::cli
