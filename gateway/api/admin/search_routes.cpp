#include "gateway/api/admin/filter.hpp"
#include "gateway/api/limits.hpp"

// Routes that list and export the conversations that match a filter.
namespace waybill::api {
namespace {

HandlerResult list_conversations(const RequestContext& call) {
  const auto filter = WB_TRY(parse_filter(call));
  const auto page = WB_TRY(fetch_conversation_page(call, filter));
  json::object response_body{{"conversations", to_json_array(page.conversations, conversation_to_json)},
                             {"next", page.next_cursor}};
  if (WB_TRY(is_partial_search(call, filter))) response_body["partial"] = true;
  return make_json_response(200, response_body);
}

// Prevents CSV injection: a spreadsheet evaluates a cell that starts like a formula, unless an apostrophe
// precedes it.
std::string format_csv_line(const std::vector<std::string>& cells) {
  std::string line;
  for (const auto& cell : cells) {
    line += line.empty() ? "\"" : ",\"";
    const auto text = escape_unprintable(cell);
    if (trim(text).find_first_of("=+-@") == 0) line += '\'';
    for (const char c : text) line.append(c == '"' ? 2 : 1, c);
    line += '"';
  }
  return line + "\r\n";
}

std::string format_conversation_csv_line(const Conversation& conversation) {
  const auto leg = conversation.request.value_or(Leg());
  return format_csv_line(
      {conversation.id.text(), format_time(conversation.created_at), format_time(conversation.updated_at),
       std::string(to_string(conversation.role)), std::string(to_string(conversation.state)),
       conversation.host, conversation.partner, conversation.standard, conversation.operation,
       conversation.subject, conversation.transaction_id, leg.message_id, leg.document.file_name,
       std::to_string(leg.document.content.size), leg.document.sha256,
       conversation.outcome ? std::to_string(std::to_underlying(conversation.outcome->code)) : "",
       conversation.outcome ? conversation.outcome->message : ""});
}

HandlerResult export_conversations(const RequestContext& call) {
  auto filter = WB_TRY(parse_exhaustive_filter(call));
  filter.limit = bounds::max_page_size;
  const auto file = call.context.blob_store.create();
  // Without the byte order mark, Excel does not read UTF-8.
  WB_TRY(file->write("\xEF\xBB\xBF" +
                     format_csv_line({"id", "createdAt", "updatedAt", "role", "state", "host", "partner",
                                      "standard", "operationID", "subject", "transactionID", "messageID",
                                      "fileName", "size", "sha256", "statusCode", "statusMsg"})));
  while (true) {
    if (call.responder->is_disconnected()) return fail(Code::cancelled, "the client has hung up");
    const auto conversations = WB_TRY(call.context.conversation_store.list(filter));
    std::string lines;
    for (const auto& conversation : conversations)
      lines += format_conversation_csv_line(call.context.resolve_names(conversation));
    WB_TRY(file->write(lines));
    if (std::ssize(conversations) < filter.limit) break;
    filter.after_id = conversations.back().id;
  }
  const auto content = WB_TRY(file->finish());
  return make_download_response(content, "text/csv; charset=utf-8");
}

}  // namespace

std::vector<Route> get_search_routes() {
  return {{"GET", "/v1/conversations", list_conversations, needs::viewer},
          {"GET", "/v1/conversations.csv", export_conversations, needs::viewer, "export-csv"}};
}

}  // namespace waybill::api
