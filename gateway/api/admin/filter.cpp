#include "gateway/api/admin/filter.hpp"

#include <fmt/core.h>

#include "gateway/api/limits.hpp"
#include "gateway/engine/trading_index.hpp"

namespace waybill::api {
namespace {

Result<std::optional<Time>> parse_time_parameter(const RequestContext& call, const std::string& name) {
  const auto text = call.get_parameter(name);
  if (text.empty()) return std::nullopt;
  if (const auto age = parse_duration(text)) return get_wall_time() - *age;
  const auto time = parse_time(text);
  if (time) return *time;
  return fail(Code::bad_request, name + " is a duration such as 24h, or a time: " + time.error().message);
}

}  // namespace

std::vector<State> get_open_states() {
  return {State::pending, State::awaiting_mdn, State::awaiting_response, State::awaiting_confirmation,
          State::awaiting_acknowledgment};
}

Result<ConversationFilter> parse_filter(const RequestContext& call) {
  ConversationFilter filter{
      .partner = call.context.get_trading_index()->get_partner_storage_name(call.get_parameter("partner")),
      .transaction_id = call.get_parameter("transactionID"),
      .search_text = std::string(trim(call.get_parameter("q"))),
      .standard = call.get_parameter("standard"),
      .operation = call.get_parameter("operationID")};
  filter.role = WB_TRY(parse_enum_parameter<Role>("role", call.get_parameter("role")));
  if (const auto text = call.get_parameter("state"); text == "open") {
    filter.states = get_open_states();
  } else if (const auto state = WB_TRY(parse_enum_parameter<State>("state", text))) {
    filter.states = {*state};
  }
  if (!call.get_parameter("resent").empty()) filter.resent = WB_TRY(call.get_bool_parameter("resent"));
  filter.since = WB_TRY(parse_time_parameter(call, "since"));
  filter.until = WB_TRY(parse_time_parameter(call, "until"));
  filter.failed_since = WB_TRY(parse_time_parameter(call, "failedSince"));
  filter.failed_until = WB_TRY(parse_time_parameter(call, "failedUntil"));
  filter.direction = WB_TRY(parse_enum_parameter<Direction>("direction", call.get_parameter("direction")));
  filter.limit = WB_TRY(call.get_int_parameter("limit", filter.limit, 1, bounds::max_page_size));
  if (const auto after = call.get_parameter("after"); !after.empty()) {
    filter.after_id = Id::parse(after);
    if (!filter.after_id)
      return fail(Code::bad_request, "after is the value of next on the page before, not " + quote(after));
  }
  return filter;
}

Result<ConversationPage> fetch_conversation_page(const RequestContext& call, ConversationFilter filter) {
  const int page_size = filter.limit++;
  ConversationPage page;
  page.conversations = WB_TRY(call.context.conversation_store.list(filter));
  if (std::ssize(page.conversations) > page_size) {
    page.conversations.pop_back();
    page.next_cursor = page.conversations.back().id.text();
  }
  for (auto& conversation : page.conversations)
    conversation = call.context.resolve_names(std::move(conversation));
  return page;
}

Result<bool> is_partial_search(const RequestContext& call, const ConversationFilter& filter) {
  if (filter.search_text.empty()) return false;
  return call.services.reports.is_prefix_too_broad(filter.search_text);
}

Result<ConversationFilter> parse_exhaustive_filter(const RequestContext& call) {
  auto filter = WB_TRY(parse_filter(call));
  if (!WB_TRY(is_partial_search(call, filter))) return filter;
  return fail(Code::bad_request, fmt::format("more than {} conversations have a term that starts with {}; "
                                             "give more of it, or filter without q",
                                             max_prefix_matches, quote(filter.search_text)));
}

}  // namespace waybill::api
