#pragma once

#include "gateway/api/request_context.hpp"

// Conversation filters and pagination for the search and bulk routes.
namespace waybill::api {

// Parses the filter's query parameters, which docs/api.md lists.
Result<ConversationFilter> parse_filter(const RequestContext& call);
std::vector<State> get_open_states();
// As parse_filter(), but fails if the search would be partial. For routes that must process all matches or
// none.
Result<ConversationFilter> parse_exhaustive_filter(const RequestContext& call);
Result<bool> is_partial_search(const RequestContext& call, const ConversationFilter& filter);

// For display: the conversations have the current names of their host and partner.
struct ConversationPage {
  std::vector<Conversation> conversations;
  json::value next_cursor;
};

Result<ConversationPage> fetch_conversation_page(const RequestContext& call, ConversationFilter filter);

}  // namespace waybill::api
