#include "gateway/cli/commands/conversations.hpp"

#include <fmt/core.h>

#include "gateway/cli/commands/output.hpp"

namespace waybill::cli {
namespace {

std::string describe_document(const json::object& document) {
  std::vector<std::string> parts{get_string(document, "fileName"), get_string(document, "contentType"),
                                 format_byte_size(get_integer(document, "size"))};
  std::erase(parts, "");
  return join(parts, ", ");
}

std::string describe_parties(const json::object& conversation) {
  const auto role = get_string(conversation, "role");
  if (role == "private") return "private processes, on " + get_string(conversation, "subject");
  auto from = get_string(conversation, "host");
  auto to = get_string(conversation, "partner");
  if (role == "responder") std::swap(from, to);
  return fmt::format("{} to {}, by {}", from.empty() ? "?" : from, to.empty() ? "?" : to,
                     get_string(conversation, "transport"));
}

TableRows make_summary_rows(const json::object& conversation) {
  TableRows rows{{"conversation", get_string(conversation, "id")},
                 {"state", format_outcome(conversation)},
                 {"between", describe_parties(conversation)}};
  for (const auto* key : {"transactionID", "standard", "operationID", "closure", "deadline", "resendOf"}) {
    rows.push_back({key, get_string(conversation, key)});
  }
  if (get_string(conversation, "duplicate") == "true") rows.push_back({"duplicate", "of earlier content"});
  for (const auto* key : {"request", "response"}) {
    const auto& document = get_object(conversation, key);
    if (document.empty()) continue;
    rows.push_back({key, describe_document(document)});
    rows.push_back({"  SHA-256", get_string(document, "sha256")});
    rows.push_back({"  Message-ID", get_string(document, "messageID")});
    rows.push_back({"  MIC", get_string(document, "mic")});
  }
  std::erase_if(rows, [](const auto& row) { return row.back().empty(); });
  return rows;
}

std::string format_elapsed_time(const std::string& start_time, const std::string& end_time) {
  const auto from = parse_time(start_time);
  const auto to = parse_time(end_time);
  return from && to ? fmt::format("{:+.3f}s", std::chrono::duration<double>(*to - *from).count()) : "";
}

// Splits a long event detail at semicolons, so that each clause is printed on its own line.
std::vector<std::string> split_clauses(std::string_view detail) {
  constexpr std::size_t max_line_length = 70;
  std::vector<std::string> clauses;
  for (auto end = detail.find("; "); end != std::string_view::npos && detail.size() > max_line_length;
       end = detail.find("; ")) {
    clauses.emplace_back(detail.substr(0, end));
    detail.remove_prefix(end + 2);
  }
  clauses.emplace_back(detail);
  return clauses;
}

}  // namespace

bool has_ended(const json::object& conversation) {
  const auto state = get_string(conversation, "state");
  return state == "completed" || state == "failed" || state == "cancelled";
}

Result<json::object> wait_for_conversation_end(const client::Gateway& gateway, const std::string& id,
                                               Time deadline) {
  constexpr Duration max_poll_wait = std::chrono::seconds(30);
  constexpr Duration max_outage_duration = std::chrono::minutes(2);
  while (true) {
    const auto remaining_time = std::max(std::chrono::ceil<Duration>(deadline - now()), Duration(0));
    const client::Call call{.path = "/v1/conversations/" + client::percent_encode(id),
                            .query = {{"wait", format_duration(std::min(remaining_time, max_poll_wait))}}};
    auto conversation = WB_TRY(
        call_api(gateway, call, client::make_retry_options(std::min(remaining_time, max_outage_duration))));
    if (has_ended(conversation) || now() >= deadline) return conversation;
  }
}

std::string format_outcome(const json::object& conversation) {
  auto state = get_string(conversation, "state");
  if (state == "completed" || !conversation.contains("statusCode")) return state;
  return fmt::format("{}: {} {}", state, get_string(conversation, "statusCode"),
                     get_string(conversation, "statusMsg"));
}

void print_timeline(const json::object& conversation) {
  print_table(make_summary_rows(conversation));
  print_line("");
  TableRows timeline{{"TIME", "ELAPSED", "EVENT", "DETAIL"}};
  const auto events = get_objects(conversation, "events");
  for (const json::object& event : events) {
    const auto event_time = get_string(event, "at");
    std::vector<std::string> leading_cells{event_time,
                                           format_elapsed_time(get_string(events.front(), "at"), event_time),
                                           get_string(event, "kind")};
    for (auto& clause : split_clauses(get_string(event, "detail"))) {
      timeline.push_back(std::exchange(leading_cells, {"", "", ""}));
      timeline.back().push_back(std::move(clause));
    }
  }
  print_table(timeline);
}

}  // namespace waybill::cli
