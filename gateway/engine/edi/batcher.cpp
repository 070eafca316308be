// A batch is a separate conversation. It lists its candidate requests, each candidate joins it if still
// eligible, and only then is it numbered and written. Every step is idempotent, so it can resume after a
// crash.
#include <fmt/core.h>

#include "gateway/engine/edi/edi_context.hpp"
#include "gateway/model/field_names.hpp"

namespace waybill::engine {
namespace {

bool is_waiting_for_batch(const Conversation& request) {
  return !request.has_ended() && !request.edi->parent;
}

Time get_next_batch_time(Time time, const EdiBatching& batching) {
  return time - (time - batching.offset).time_since_epoch() % batching.interval + batching.interval;
}

// Returns the requests that are members of `batch`.
Result<std::vector<Conversation>> add_requests_to_batch(Context& context, const Conversation& batch) {
  PendingCommits pending_commits(context);
  for (const auto id : batch.edi->member_ids) {
    pending_commits.submit(id, [&](Transition& transition) {
      auto& request = transition.conversation;
      if (!is_waiting_for_batch(request)) return;
      if (transition.now >= request.send_deadline.value_or(Time::max()))
        return state_machine::handle_time_limit_expired(transition);
      request.edi->parent = batch.id;
      transition.record_event("batched", "in conversation " + batch.id.text());
      transition.drop_job(JobKind::edi);
    });
  }
  auto members = WB_TRY(pending_commits.wait_all());
  std::erase_if(members, [&](const Conversation& request) { return request.edi->parent != batch.id; });
  return members;
}

Status create_batch(const EdiContext& edi_context, const Conversation& request, std::vector<Id> candidates) {
  auto batch = edi_context.make_conversation(Role::initiator, EdiKind::batch);
  batch.transaction_id = batch.id.text();
  batch.edi->is_unenveloped = true;
  batch.edi->fields = request.edi->fields;
  batch.edi->member_ids = std::move(candidates);
  WB_TRY(queue_batch(edi_context.context, batch));
  WB_TRY(add_requests_to_batch(edi_context.context, batch));
  return {};
}

// `end_set_indexes` receives the cumulative set count after each member.
Result<OutboundInterchange> envelope_members(const EdiContext& edi_context, const EdiState& edi_state,
                                             const std::vector<Conversation>& members,
                                             std::vector<std::int64_t>& end_set_indexes) {
  end_set_indexes.clear();
  return build_interchange(edi_context, edi_state, [&](const auto& add_sets) -> Status {
    for (const auto& member : members) {
      const auto sets =
          WB_TRY(edi_context.context.conversation_store.load_blob(member.request->document.content));
      end_set_indexes.push_back(WB_TRY(add_sets(sets)));
    }
    return {};
  });
}

Status assign_member_set_ranges(const EdiContext& edi_context,
                                const OutboundInterchange& outbound_interchange,
                                const std::vector<Conversation>& members,
                                const std::vector<std::int64_t>& end_set_indexes) {
  const auto sets = outbound_interchange.list_sets(edi_context.syntax);
  PendingCommits pending_commits(edi_context.context);
  for (std::size_t i = 0; i < members.size(); ++i) {
    pending_commits.submit(members[i].id, [&, i](Transition& transition) {
      auto& edi_state = *transition.conversation.edi;
      if (edi_state.set_count > 0) return;
      edi_state.first_set_index = i == 0 ? 0 : end_set_indexes[i - 1];
      edi_state.set_count = end_set_indexes[i] - edi_state.first_set_index;
      set_expected_acks(edi_state, edi_context,
                        std::span(sets).subspan(edi_state.first_set_index, edi_state.set_count));
      transition.record_event(
          "enveloped", fmt::format("as set {} of interchange {}", edi_state.fields.get("controlNumber"),
                                   edi_state.fields.get("interchangeControlNumber")));
    });
  }
  WB_TRY(pending_commits.wait_all());
  return {};
}

// The request's INITIATOR.RESPONSE is already published. An acknowledgment completes it, if one is expected.
void record_redelivery(Transition& transition, const Conversation& batch, const Error& delivery) {
  auto& request = transition.conversation;
  if (!request.has_ended() || request.state == State::completed) return;
  request.transport = batch.transport;
  transition.record_event("late-delivery",
                          "delivered by the resend of its batch, conversation " + batch.id.text());
  if (request.edi->unacknowledged.empty() && !request.edi->worst_ack) transition.end_conversation(delivery);
}

}  // namespace

Status collect_batch(const EdiContext& edi_context, const Job& job, const Conversation& request) {
  // Concurrent calls would divide the waiting requests between two batches. In a cluster, one node has this
  // role.
  static std::mutex batching_mutex;
  const auto batching = edi_context.settings.batch.value_or(EdiBatching{.interval = Duration(1)});
  const auto batch_time = to_timer_time(get_next_batch_time(request.created_at, batching));
  auto retry_at = std::min(batch_time, request.send_deadline.value_or(batch_time));
  if (is_waiting_for_batch(request)) {
    const std::scoped_lock lock(batching_mutex);
    if (now() >= batch_time ||
        WB_TRY(edi_context.context.edi_store.count_queued(job.queue_name)) >= batching.max_count) {
      auto candidates = WB_TRY(edi_context.context.edi_store.list_queued(job.queue_name, batching.max_count));
      // Another job may have just added the request to its batch.
      const bool is_already_batched =
          !is_waiting_for_batch(WB_TRY(edi_context.context.conversation_store.find(request.id)));
      if (!is_already_batched && !candidates.empty())
        WB_TRY(create_batch(edi_context, request, std::move(candidates)));
      retry_at = now();
    }
  }
  WB_TRY(edi_context.context.commit_transition(request.id, [&](Transition& transition) {
    if (!is_waiting_for_batch(transition.conversation)) return transition.drop_job(JobKind::edi);
    if (transition.now >= request.send_deadline.value_or(Time::max()))
      return state_machine::handle_time_limit_expired(transition);
    transition.retry_job(JobKind::edi, job.attempt, retry_at);
  }));
  return {};
}

Status queue_batch(Context& context, std::variant<Conversation, Id> batch) {
  const auto placeholder = WB_TRY(store_and_hash(mime::Document{}));
  const auto apply_transition = [&](Transition& transition) {
    auto& conversation = transition.conversation;
    if (conversation.has_ended() || conversation.request) return;
    conversation.request = Leg{placeholder.to_stored_document()};
    transition.record_event("batch", fmt::format("of {} requests", conversation.edi->member_ids.size()));
    transition.drop_job(JobKind::edi);
    transition.enqueue_job(JobKind::send);
  };
  WB_TRY(context.conversation_store.commit({std::move(batch),
                                            context.make_transition_function(apply_transition),
                                            {placeholder.document.content}}));
  return {};
}

Result<Conversation> write_batch(const EdiContext& edi_context, const Conversation& batch) {
  const auto members = WB_TRY(add_requests_to_batch(edi_context.context, batch));
  const auto update_batch = [&](const std::function<void(Transition&)>& apply_transition,
                                std::vector<Blob> blobs) {
    const auto guarded_transition = [&](Transition& transition) {
      if (!transition.conversation.has_ended() && transition.conversation.edi->is_unenveloped)
        apply_transition(transition);
    };
    return edi_context.context.commit_transition(batch.id, guarded_transition, std::move(blobs));
  };
  if (members.empty())
    return update_batch(
        [](Transition& transition) { transition.end_conversation({Code::ok, "no request was left for it"}); },
        {});
  std::vector<std::int64_t> end_set_indexes;
  auto edi_state = *batch.edi;
  if (edi_state.interchange_number == 0) {
    const auto group_count =
        WB_TRY(envelope_members(edi_context, edi_state, members, end_set_indexes)).count_groups();
    const auto assign_control_numbers = [&](Transition& transition) {
      if (transition.conversation.edi->interchange_number != 0) return;
      transition.conversation.edi->member_ids.clear();
      for (const auto& member : members) transition.conversation.edi->member_ids.push_back(member.id);
      transition.effects.control_number_request = edi_context.make_control_number_request(1, group_count);
      transition.record_event("numbered", fmt::format("{} requests have joined", members.size()));
    };
    auto numbered_batch = WB_TRY(update_batch(assign_control_numbers, {}));
    if (numbered_batch.has_ended() || !numbered_batch.edi->is_unenveloped) return numbered_batch;
    edi_state = *numbered_batch.edi;
  }
  const auto outbound_interchange =
      WB_TRY(envelope_members(edi_context, edi_state, members, end_set_indexes));
  WB_TRY(assign_member_set_ranges(edi_context, outbound_interchange, members, end_set_indexes));
  return update_batch(
      [&](Transition& transition) { handle_enveloped(transition, edi_context, outbound_interchange); },
      {outbound_interchange.hashed_document.document.content});
}

Status propagate_batch_outcome(Context& context, const Conversation& batch) {
  const auto& fields = batch.edi->fields;
  const Error outcome{static_cast<Code>(parse_integer(fields.get(field::status_code)).value()),
                      fields.get(field::status_message)};
  // Otherwise a request could join the batch later and never receive the outcome.
  if (batch.edi->is_unenveloped) WB_TRY(add_requests_to_batch(context, batch));
  PendingCommits pending_commits(context);
  for (const auto id : batch.edi->member_ids) {
    pending_commits.submit(id, [&](Transition& transition) {
      const auto& edi_state = *transition.conversation.edi;
      if (batch.is_resend && outcome.code == Code::ok) return record_redelivery(transition, batch, outcome);
      if (edi_state.parent != batch.id || edi_state.is_reported) return;
      transition.conversation.transport = batch.transport;
      if (outcome.code != Code::ok || !state_machine::await_acknowledgment(transition, outcome))
        transition.end_conversation(outcome);
    });
  }
  WB_TRY(pending_commits.wait_all());
  WB_TRY(
      context.commit_transition(batch.id, [](Transition& transition) { transition.drop_job(JobKind::edi); }));
  return {};
}

}  // namespace waybill::engine
