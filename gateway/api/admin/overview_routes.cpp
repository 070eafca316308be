#include "gateway/api/admin/filter.hpp"
#include "gateway/engine/trading_index.hpp"

namespace waybill::api {
namespace {

using std::chrono::days;
using std::chrono::hours;
using std::chrono::minutes;

// A conversation that is open for longer than this counts as overdue.
constexpr hours overdue_after{1};
// The number of a partner's most recent conversations that are searched for its last signature.
constexpr int max_signature_search_conversations = 200;

Duration choose_traffic_step(Duration period) {
  if (period <= hours(4)) return minutes(5);
  if (period <= days(1)) return minutes(30);
  return period <= days(7) ? hours(4) : hours(24);
}

Result<json::array> build_traffic_json(const RequestContext& call, Time start_time, Duration step,
                                       std::int64_t step_count) {
  json::array buckets;
  for (std::int64_t at = 0; at < step_count; ++at) {
    buckets.push_back(json::object{{"at", format_time(start_time + at * step)},
                                   {"initiator", 0},
                                   {"responder", 0},
                                   {"private", 0},
                                   {"outbound", 0},
                                   {"inbound", 0},
                                   {"failed", 0}});
  }
  const auto get_bucket = [&](Time at) -> json::object& {
    // Another node's clock may be ahead.
    return buckets[std::min<std::int64_t>((at - start_time) / step, step_count - 1)].get_object();
  };
  for (const auto& count : WB_TRY(call.services.reports.count_traffic(start_time, step))) {
    auto& bucket = get_bucket(count.interval_start);
    bucket[to_string(count.role)].get_int64() += count.started_count;
    if (count.direction != Direction::between_processes)
      bucket[to_string(count.direction)].get_int64() += count.started_count;
  }
  for (const auto& count : WB_TRY(call.services.reports.count_failures(start_time, step)))
    get_bucket(count.interval_start)["failed"].get_int64() += count.failed_count;
  return buckets;
}

HandlerResult show_overview(const RequestContext& call) {
  const auto period = WB_TRY(call.get_duration_parameter("period", days(1), days(31)));
  const auto step = choose_traffic_step(period);
  const auto step_count = std::max<std::int64_t>(period / step, 1);
  const auto current_time = get_wall_time();
  const Time start_time = current_time - current_time.time_since_epoch() % step - (step_count - 1) * step;
  auto traffic = WB_TRY(build_traffic_json(call, start_time, step, step_count));
  auto& reports = call.services.reports;
  const int failed_count = WB_TRY(reports.count_conversations(
      {.states = {State::failed}, .resent = false, .failed_since = start_time, .limit = max_reported_count}));
  const int open_count =
      WB_TRY(reports.count_conversations({.states = get_open_states(), .limit = max_reported_count}));
  const int overdue_count = WB_TRY(reports.count_conversations(
      {.states = get_open_states(), .until = current_time - overdue_after, .limit = max_reported_count}));
  return make_json_response(200, {{"since", format_time(start_time)},
                                  {"stepSeconds", step / std::chrono::seconds(1)},
                                  {"traffic", std::move(traffic)},
                                  {"failed", failed_count},
                                  {"open", open_count},
                                  {"overdue", overdue_count},
                                  {"largestCount", max_reported_count}});
}

HandlerResult show_last_signature(const RequestContext& call) {
  auto& reports = call.services.reports;
  const auto partner =
      call.context.get_trading_index()->get_partner_storage_name(call.path_parameters.front());
  const auto recent_conversations = WB_TRY(call.context.conversation_store.list(
      {.partner = partner, .limit = max_signature_search_conversations}));
  std::vector<Id> ids(recent_conversations.size());
  std::ranges::transform(recent_conversations, ids.begin(), &Conversation::id);
  const auto found = WB_TRY(reports.find_last_signature_event(ids));
  json::object response_body{{"signature", nullptr}};
  if (found) {
    const auto& [conversation, event] = *found;
    response_body["signature"] = {{"conversation", conversation.text()},
                                  {"at", format_time(event.timestamp)},
                                  {"detail", event.detail}};
  }
  return make_json_response(200, response_body);
}

json::object poll_state_to_json(const PollState& poll) {
  json::object object{{"source", escape_unprintable(poll.source)}, {"failing", poll.is_failing}};
  if (poll.polled_at) object["polledAt"] = format_time(*poll.polled_at);
  if (!poll.last_error.empty()) object["trouble"] = escape_unprintable(poll.last_error);
  return object;
}

HandlerResult list_polls(const RequestContext& call) {
  const auto polls = WB_TRY(call.services.engine.list_poll_states());
  return make_json_response(200, {{"polls", to_json_array(polls, poll_state_to_json)}});
}

}  // namespace

std::vector<Route> get_overview_routes() {
  return {{"GET", "/v1/overview", show_overview, needs::viewer},
          {"GET", "/v1/polls", list_polls, needs::viewer},
          {"GET", "/v1/partners/{name}/last-signature", show_last_signature, needs::viewer}};
}

}  // namespace waybill::api
