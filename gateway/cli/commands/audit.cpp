#include <fmt/core.h>

#include "gateway/base/id.hpp"
#include "gateway/base/limits.hpp"
#include "gateway/cli/commands/command_registry.hpp"
#include "gateway/cli/commands/conversations.hpp"
#include "gateway/cli/commands/output.hpp"

namespace waybill::cli {
namespace {

std::string make_conversation_path(const std::string& id) {
  return "/v1/conversations/" + client::percent_encode(id);
}

Result<json::object> fetch_conversations(const Arguments& arguments) {
  const auto gateway = WB_TRY(make_gateway_client(arguments));
  const auto limit = WB_TRY(arguments.get_count("--limit", 100));
  client::Call call{.path = "/v1/conversations"};
  for (const auto& [option, parameter] : Fields{{"--partner", "partner"},
                                                {"--state", "state"},
                                                {"--role", "role"},
                                                {"--transaction-id", "transactionID"},
                                                {"--search", "q"},
                                                {"--since", "since"},
                                                {"--after", "after"}}) {
    call.query.set_unless_empty(parameter, arguments.get_string(option));
  }
  json::array conversations;
  while (true) {
    const auto page_size = std::min<std::size_t>(limit - conversations.size(), limits::max_pull_messages);
    call.query.set("limit", std::to_string(page_size));
    auto page = WB_TRY(call_api(gateway, call));
    for (const auto& conversation : client::get_array(page, "conversations"))
      conversations.push_back(conversation);
    call.query.set("after", get_string(page, "next"));
    if (std::ssize(conversations) < limit && !get_string(page, "next").empty()) continue;
    page["conversations"] = std::move(conversations);
    return page;
  }
}

Status run_audit_list(const Arguments& arguments) {
  const auto response = WB_TRY(fetch_conversations(arguments));
  if (print_json_if_requested(arguments, response)) return {};
  TableRows rows{{"ID", "STARTED", "ROLE", "WITH", "STATE", "CODE", "TRANSACTION", "FILE"}};
  for (const json::object& conversation : get_objects(response, "conversations")) {
    rows.push_back(
        {get_string(conversation, "id"), get_string(conversation, "createdAt"),
         get_string(conversation, "role"),
         get_string(conversation, get_string(conversation, "role") == "private" ? "subject" : "partner"),
         get_string(conversation, "state"), get_string(conversation, "statusCode"),
         get_string(conversation, "transactionID"),
         get_string(get_object(conversation, "request"), "fileName")});
  }
  print_table(rows);
  if (response.contains("partial"))
    print_notice("Too many conversations match the start of --search to list them all.");
  if (!get_string(response, "next").empty())
    print_notice("There are more: add --after " + get_string(response, "next"));
  return {};
}

// Returns the ids of the conversations with this id or transactionID, oldest first.
Result<std::vector<std::string>> find_conversation_ids(const client::Gateway& gateway,
                                                       const std::string& id_or_transaction) {
  if (Id::parse(id_or_transaction)) {
    const auto lookup_result = gateway.call({.path = make_conversation_path(id_or_transaction)});
    if (lookup_result) return std::vector{id_or_transaction};
    if (lookup_result.error().code != Code::not_found) return std::unexpected(lookup_result.error());
  }
  std::vector<std::string> ids;
  if (!id_or_transaction.empty()) {
    const client::Call search_call{.path = "/v1/conversations",
                                   .query = {{"transactionID", id_or_transaction}}};
    const auto page = WB_TRY(call_api(gateway, search_call));
    for (const json::object& conversation : get_objects(page, "conversations"))
      ids.insert(ids.begin(), get_string(conversation, "id"));
  }
  if (ids.empty())
    return fail(Code::not_found, "no conversation has the id or transactionID " + quote(id_or_transaction));
  return ids;
}

Status run_audit_show(const Arguments& arguments) {
  const auto gateway = WB_TRY(make_gateway_client(arguments));
  const auto ids = WB_TRY(find_conversation_ids(gateway, arguments.get_string("ID")));
  for (const auto& id : ids) {
    const client::Call call{.path = make_conversation_path(id)};
    const auto conversation = WB_TRY(call_api(gateway, call));
    if (print_json_if_requested(arguments, conversation)) continue;
    if (id != ids.front()) print_line("");
    print_timeline(conversation);
  }
  return {};
}

Result<json::object> post_conversation_action(const client::Gateway& gateway,
                                              const std::string& id_or_transaction,
                                              const std::string& action) {
  const auto id = WB_TRY(resolve_conversation_id(gateway, id_or_transaction));
  return call_api(gateway, {.method = "POST", .path = make_conversation_path(id) + "/" + action});
}

Status run_resend(const Arguments& arguments) {
  const auto gateway = WB_TRY(make_gateway_client(arguments));
  const auto accepted = WB_TRY(post_conversation_action(gateway, arguments.get_string("ID"), "resend"));
  const auto id = get_string(accepted, "conversation");
  if (!arguments.has("--wait")) {
    if (!print_json_if_requested(arguments, accepted)) print_line("Sent again as conversation " + id);
    return {};
  }
  const auto conversation = WB_TRY(wait_for_conversation_end(gateway, id, now() + limits::max_duration));
  if (!print_json_if_requested(arguments, conversation))
    print_line(fmt::format("Sent again as conversation {}: {}", id, format_outcome(conversation)));
  if (get_string(conversation, "state") == "completed") return {};
  return fail(Code::internal, "the new conversation did not complete");
}

Status run_cancel(const Arguments& arguments) {
  const auto gateway = WB_TRY(make_gateway_client(arguments));
  const auto cancelled = WB_TRY(post_conversation_action(gateway, arguments.get_string("ID"), "cancel"));
  if (!print_json_if_requested(arguments, cancelled))
    print_line("Cancelled conversation " + get_string(cancelled, "id"));
  return {};
}

}  // namespace

Result<std::string> resolve_conversation_id(const client::Gateway& gateway,
                                            const std::string& id_or_transaction) {
  const auto ids = WB_TRY(find_conversation_ids(gateway, id_or_transaction));
  if (ids.size() == 1) return ids.front();
  return fail(Code::conflict, fmt::format("{} conversations have the transactionID {}; name one: {}",
                                          ids.size(), quote(id_or_transaction), join(ids, ", ")));
}

void add_audit_commands(Commands& commands) {
  const Option id_option{
      .names = "ID", .help = "A conversation's id, or its transactionID", .required = true};
  commands.push_back({"audit", "Review the conversations"});
  commands.push_back(
      {"audit list",
       "List conversations, newest first",
       {{"--partner", "NAME", "With this partner"},
        {"--state", "STATE", "Such as pending, completed or failed"},
        {"--role", "ROLE", "initiator, responder or private"},
        {"--id,--transaction-id", "ID", "With this transactionID"},
        {"-q,--search", "TEXT", "By id, Message-ID, file name or business key; exact matches first"},
        {"--since", "WHEN", "Started since this time, or within this duration"},
        {"--limit", "N", "At most so many; 100 by default"},
        {"--after", "ID", "Go on after this conversation"},
        make_json_option()},
       run_audit_list});
  commands.push_back(
      {"audit show", "Print a conversation's timeline", {id_option, make_json_option()}, run_audit_show});
  commands.push_back({"resend",
                      "Send an ended conversation's document again",
                      {id_option, {"--wait", "", "Wait for the outcome"}, make_json_option()},
                      run_resend});
  commands.push_back({"cancel", "End an open conversation", {id_option, make_json_option()}, run_cancel});
}

}  // namespace waybill::cli
