// A resend is committed together with the resent-as event of its original, on condition that the original has
// had no event since it was read. Of two concurrent resends, one therefore sees the other.
#include <fmt/core.h>

#include <algorithm>

#include "gateway/engine/edi/edi_context.hpp"

namespace waybill::engine {
namespace {

constexpr const char* resent_as_event = "resent-as";
// Recorded on a batch, which can then no longer be resent as a unit.
constexpr const char* unbatched_event = "unbatched";

// A conversation and the resend history derived from its events.
struct ResendState {
  Conversation conversation;
  // The last resend of any kind: that of a request may be a batch, and that of a batch a request.
  std::optional<Id> resent_as;
  // The last resend of its own kind.
  std::optional<Id> successor;
  bool is_unbatched = false;
};

Result<ResendState> load_resend_state(ConversationStore& conversation_store, Conversation conversation) {
  ResendState state{std::move(conversation)};
  for (const auto& event : WB_TRY(conversation_store.list_events(state.conversation.id))) {
    if (event.kind == unbatched_event) state.is_unbatched = true;
    const auto id = event.kind == resent_as_event ? Id::parse(event.detail) : std::nullopt;
    if (!id) continue;
    state.resent_as = id;
    for (const auto& resend : WB_TRY(conversation_store.find_all({*id}))) {
      if (resend.edi && resend.edi->kind == state.conversation.edi->kind) state.successor = id;
    }
  }
  return state;
}

Result<ResendState> load_resend_state(ConversationStore& conversation_store, Id id) {
  return load_resend_state(conversation_store, WB_TRY(conversation_store.find(id)));
}

// The end of the chain of resends. Only if that one has failed or was cancelled is there anything to resend.
Result<ResendState> find_last_attempt(ConversationStore& conversation_store, ResendState state) {
  if (!state.successor) return state;
  while (state.successor) state = WB_TRY(load_resend_state(conversation_store, *state.successor));
  const auto& last = state.conversation;
  if (last.has_ended() && last.state != State::completed) return state;
  return fail(Code::conflict, fmt::format("it was already resent as {} {}, which is {}",
                                          to_string(last.edi->kind), last.id.text(), to_string(last.state)));
}

Status update_if_unchanged(Context& context, const Conversation& snapshot,
                           const std::function<void(Transition&)>& update) {
  WB_TRY(context.commit_transition(snapshot.id, [&](Transition& transition) {
    if (transition.conversation.event_count == snapshot.event_count) return update(transition);
    transition.reject({Code::conflict, "the conversation changed during the resend; try again", true});
  }));
  return {};
}

Result<InitialTransition> begin_edi_resend(Context& context, const Conversation& original,
                                           Conversation& resent_conversation) {
  const auto route = WB_TRY(context.resolve_agreement(resent_conversation));
  const std::vector<Event> events{{"resent", "the document of " + original.id.text() + " again"}};
  const auto kind = original.edi->kind;
  if (kind != EdiKind::file && kind != EdiKind::set && route.agreement.send)
    resent_conversation.transport = to_string(route.agreement.send->transport);
  if (kind == EdiKind::set || kind == EdiKind::acknowledgment) {
    resent_conversation.edi = EdiState{kind, original.edi->parent, original.edi->fields};
    if (original.response) resent_conversation.response = Leg{original.response->document};
    return [events, keys = original.keys](Transition& transition) {
      add_business_keys(transition, keys);
      if (!transition.conversation.response)
        return state_machine::handle_inbound_request(transition, {transition.conversation.request->document},
                                                     events);
      transition.record_events(events);
      transition.enqueue_job(JobKind::send);
    };
  }
  const auto content =
      WB_TRY(context.conversation_store.load_blob(resent_conversation.request->document.content));
  if (kind == EdiKind::file) return begin_edi_file(route, resent_conversation, content, events);
  auto initial_transition = WB_TRY(begin_edi_request(context, route, resent_conversation, content, {}));
  resent_conversation.edi->kind = kind;
  resent_conversation.edi->member_ids = original.edi->member_ids;
  return initial_transition;
}

Result<PublishResult> create_resend(Context& context, const Conversation& original) {
  auto resent_conversation = WB_TRY(state_machine::make_resend_conversation(original, get_wall_time()));
  const auto initial_transition = WB_TRY(begin_edi_resend(context, original, resent_conversation));
  WB_TRY(update_if_unchanged(context, original, [&](Transition& transition) {
    auto child_conversation = make_child_conversation(transition, resent_conversation, initial_transition);
    if (child_conversation.effects.rejection) return transition.reject(*child_conversation.effects.rejection);
    transition.record_event(resent_as_event, resent_conversation.id.text());
    transition.effects.child_conversations.push_back(std::move(child_conversation));
  }));
  return PublishResult{resent_conversation.id, resent_conversation.transaction_id, false};
}

Status mark_unbatched(Context& context, const ResendState& batch) {
  if (batch.is_unbatched) return {};
  return update_if_unchanged(context, batch.conversation, [](Transition& transition) {
    transition.record_event(unbatched_event, "its requests are resent individually");
  });
}

// Excludes `ids` from the filter resent=false. No decision depends on this, so a failure is ignored.
void mark_resent(Context& context, const std::vector<Id>& ids, Id resend) {
  PendingCommits pending_commits(context);
  for (const auto id : ids)
    pending_commits.submit(
        id, [resend](Transition& transition) { transition.record_event(resent_as_event, resend.text()); });
}

Result<std::vector<ResendState>> load_members(ConversationStore& conversation_store,
                                              const Conversation& batch) {
  auto requests = WB_TRY(conversation_store.find_all(batch.edi->member_ids));
  std::ranges::sort(requests, {}, &Conversation::id);
  std::vector<ResendState> members;
  for (auto& request : requests) {
    // Until it is enveloped, a batch also lists requests that did not join it.
    if (batch.edi->is_unenveloped && request.edi->parent != batch.id) continue;
    members.push_back(WB_TRY(load_resend_state(conversation_store, std::move(request))));
  }
  return members;
}

// The same bytes if that repeats no request, and otherwise the remaining requests, each enveloped anew.
Result<PublishResult> resend_batch(Context& context, const ResendState& state) {
  const auto& batch = state.conversation;
  const auto members = WB_TRY(load_members(context.conversation_store, batch));
  const bool is_completed = batch.state == State::completed;
  const auto needs_no_resend = [&](const ResendState& member) {
    return member.successor || (!is_completed && member.conversation.state == State::completed);
  };
  const bool is_rejected = batch.edi->worst_ack && !is_completed;
  if (!batch.edi->is_unenveloped && !state.is_unbatched && !is_rejected &&
      std::ranges::none_of(members, needs_no_resend)) {
    auto publish_result = WB_TRY(create_resend(context, batch));
    mark_resent(context, batch.edi->member_ids, publish_result.conversation);
    return publish_result;
  }
  WB_TRY(mark_unbatched(context, state));
  std::optional<PublishResult> first;
  for (const auto& member : members) {
    if (needs_no_resend(member) || !member.conversation.has_ended()) continue;
    auto publish_result = WB_TRY(create_resend(context, member.conversation));
    if (!first) first = std::move(publish_result);
  }
  if (!first)
    return fail(Code::conflict, "each request of the batch was accepted, was resent or is still open");
  mark_resent(context, {batch.id}, first->conversation);
  return *first;
}

Result<PublishResult> try_resend(Context& context, Id id, bool at_most_once) {
  auto& conversation_store = context.conversation_store;
  auto state = WB_TRY(load_resend_state(conversation_store, id));
  if (at_most_once && state.resent_as)
    return PublishResult{*state.resent_as, state.conversation.transaction_id, true};
  // Returns the same error as for any other open conversation.
  if (!state.conversation.has_ended())
    WB_TRY(state_machine::make_resend_conversation(state.conversation, get_wall_time()));
  const auto kind = state.conversation.edi->kind;
  const bool is_completed = state.conversation.state == State::completed;
  if (at_most_once && is_completed && kind == EdiKind::file)
    return fail(Code::conflict, "the sets of a completed file are resent by their own conversations");
  if (!is_completed || kind == EdiKind::batch || state.conversation.edi->is_batched)
    state = WB_TRY(find_last_attempt(conversation_store, std::move(state)));
  if (kind == EdiKind::batch) return resend_batch(context, state);
  if (const auto parent = state.conversation.edi->parent; parent && kind == EdiKind::request) {
    // Retention may have removed the batch.
    for (auto& batch : WB_TRY(conversation_store.find_all({*parent}))) {
      const auto first = WB_TRY(load_resend_state(conversation_store, std::move(batch)));
      WB_TRY(mark_unbatched(context, WB_TRY(find_last_attempt(conversation_store, first))));
    }
  }
  return create_resend(context, state.conversation);
}

}  // namespace

Result<PublishResult> resend_edi(Context& context, const Conversation& original, bool at_most_once) {
  constexpr int max_attempts = 5;
  for (int attempt = 1;; ++attempt) {
    auto publish_result = try_resend(context, original.id, at_most_once);
    const bool has_write_conflict =
        !publish_result && publish_result.error().code == Code::conflict && publish_result.error().retry;
    if (!has_write_conflict || attempt == max_attempts) return publish_result;
  }
}

}  // namespace waybill::engine
