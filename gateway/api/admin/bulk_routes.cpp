#include <fmt/core.h>

#include <set>
#include <thread>

#include "gateway/api/admin/filter.hpp"

// Routes that resend or cancel one page of the conversations that match a filter.
namespace waybill::api {
namespace {

// A cancelled batch cancels its requests from its own job, normally within milliseconds.
constexpr std::chrono::seconds batch_cancel_timeout{5};
constexpr std::chrono::milliseconds batch_cancel_poll_interval{50};

struct BulkResult {
  json::array done;
  json::array skipped;

  void add(Id id, const Status& status) {
    if (status) {
      done.emplace_back(id.text());
    } else {
      skipped.push_back(
          json::object{{"id", id.text()}, {"detail", escape_unprintable(status.error().message)}});
    }
  }
};

Result<ConversationFilter> parse_bulk_filter(const RequestContext& call) {
  // A filter in the body would be ignored.
  WB_TRY(call.read_json_body({}));
  auto filter = WB_TRY(parse_exhaustive_filter(call));
  if (!filter.states.empty()) return filter;
  return fail(Code::bad_request,
              "this needs the parameter state, so that no slip reaches every conversation");
}

HttpResponse make_bulk_response(const RequestContext& call, BulkResult result, const ConversationPage& page) {
  call.audit_detail.detail = fmt::format("{} done, {} skipped", result.done.size(), result.skipped.size());
  return make_json_response(
      200,
      {{"done", std::move(result.done)}, {"skipped", std::move(result.skipped)}, {"next", page.next_cursor}});
}

HandlerResult resend_all(const RequestContext& call) {
  auto filter = WB_TRY(parse_bulk_filter(call));
  // Excludes resent conversations by default, so that repeating the request sends no duplicates.
  filter.resent = filter.resent.value_or(false);
  const auto resend_once = [&](Id id) -> Status {
    if (*filter.resent)
      return fail(Code::conflict, "it was resent before; resend it by its id to send it again");
    WB_TRY(call.services.engine.publisher.resend(id, true));
    return {};
  };
  const auto page = WB_TRY(fetch_conversation_page(call, filter));
  BulkResult result;
  for (const auto& conversation : page.conversations)
    result.add(conversation.id, resend_once(conversation.id));
  return make_bulk_response(call, std::move(result), page);
}

// Returns the requests that end with the cancelled `batch`. It waits for them, so that the next page does not
// list them again.
Result<std::vector<Conversation>> wait_for_batch_requests(ConversationStore& conversation_store,
                                                          const Conversation& batch) {
  for (const auto deadline = now() + batch_cancel_timeout;;) {
    auto requests = WB_TRY(conversation_store.find_all(batch.edi->member_ids));
    std::erase_if(requests, [&](const Conversation& request) {
      return request.edi->parent != batch.id ||
             (request.edi->is_reported && request.state != State::cancelled);
    });
    if (std::ranges::all_of(requests, &Conversation::has_ended) || now() >= deadline) return requests;
    std::this_thread::sleep_for(batch_cancel_poll_interval);
  }
}

HandlerResult cancel_all(const RequestContext& call) {
  const auto filter = WB_TRY(parse_bulk_filter(call));
  auto page = WB_TRY(fetch_conversation_page(call, filter));
  const auto is_batch = [](const Conversation& conversation) {
    return conversation.edi && conversation.edi->kind == EdiKind::batch;
  };
  // Batches first, because their requests end with them; otherwise newest first.
  std::ranges::sort(page.conversations, std::greater(), [&](const Conversation& conversation) {
    return std::pair(is_batch(conversation), conversation.id);
  });
  BulkResult result;
  std::set<Id> cancelled_with_batch;
  for (const auto& conversation : page.conversations) {
    if (cancelled_with_batch.contains(conversation.id)) continue;
    const auto cancelled = call.services.engine.publisher.cancel(conversation.id);
    result.add(conversation.id, cancelled ? Status() : std::unexpected(cancelled.error()));
    if (!cancelled || !is_batch(*cancelled)) continue;
    for (const auto& request : WB_TRY(wait_for_batch_requests(call.context.conversation_store, *cancelled))) {
      cancelled_with_batch.insert(request.id);
      result.add(request.id, {});
    }
  }
  return make_bulk_response(call, std::move(result), page);
}

}  // namespace

std::vector<Route> get_bulk_routes() {
  return {{"POST", "/v1/conversations/resend", resend_all, needs::operator_role, "resend-all"},
          {"POST", "/v1/conversations/cancel", cancel_all, needs::operator_role, "cancel-all"}};
}

}  // namespace waybill::api
