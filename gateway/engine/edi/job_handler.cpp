#include <spdlog/spdlog.h>

#include "gateway/engine/edi/edi_context.hpp"

namespace waybill::engine {
namespace {

Status run_edi_job(Context& context, const Job& job, const std::function<bool()>& is_cancelled) {
  const auto conversation = WB_TRY(context.conversation_store.find(job.conversation.id));
  const auto& edi_state = *conversation.edi;
  if (edi_state.kind == EdiKind::batch && edi_state.is_reported)
    return propagate_batch_outcome(context, conversation);
  if (edi_state.kind == EdiKind::file)
    return split_file(WB_TRY(EdiContext::create(context, conversation)), conversation, is_cancelled);
  if (edi_state.is_batched)
    return collect_batch(WB_TRY(EdiContext::create(context, conversation)), job, conversation);
  // Earlier releases stored these jobs for the enveloping that the send job does.
  if (edi_state.kind == EdiKind::batch) return queue_batch(context, conversation.id);
  WB_TRY(context.commit_transition(conversation.id, [](Transition& transition) {
    transition.drop_job(JobKind::edi);
    if (transition.conversation.state == State::pending) transition.enqueue_job(JobKind::send);
  }));
  return {};
}

void handle_edi_job_failure(Transition& transition, const Job& job, Error error) {
  using namespace std::chrono_literals;
  const auto& edi_state = *transition.conversation.edi;
  if (error.retry) {
    constexpr int error_report_attempt = 5;
    transition.record_event("attempt-failed", error.message);
    if (job.attempt == error_report_attempt) transition.publish_status(Suffix::error, error);
    return transition.retry_job(JobKind::edi, job.attempt,
                                transition.now + compute_backoff(1s, 5min, job.attempt));
  }
  if (transition.conversation.has_ended() || edi_state.is_reported) {
    transition.record_event("attempt-failed", error.message);
    transition.publish_status(Suffix::error, error);
    return transition.drop_job(JobKind::edi);
  }
  // For a file, Code::edi_envelope means that all of its sets were processed.
  if (edi_state.kind == EdiKind::file && error.code == Code::edi_envelope)
    error.code = Code::invalid_document;
  transition.end_conversation(error);
  if (edi_state.kind != EdiKind::batch) return;
  // This job propagates the failure to the member requests.
  transition.effects.jobs.clear();
  transition.retry_job(JobKind::edi, job.attempt, transition.now);
}

Conversation convert_to_plain_document(Conversation conversation) {
  conversation.operation = default_operation;
  if (conversation.role == Role::initiator) return conversation;
  conversation.role = Role::initiator;
  conversation.request = std::exchange(conversation.response, std::nullopt);
  conversation.transaction_id = conversation.id.text();
  return conversation;
}

}  // namespace

JobHandler make_edi_job_handler(Context& context) {
  return [&context](const Job& job, const std::function<bool()>& is_cancelled) {
    const auto job_status = run_edi_job(context, job, is_cancelled);
    if (job_status) return;
    spdlog::warn("conversation={} {}", job.conversation.id.text(), job_status.error().message);
    // If this commit fails, the job's lease expires and the job is retried.
    std::ignore = context.commit_transition(job.conversation.id, [&](Transition& transition) {
      handle_edi_job_failure(transition, job, job_status.error());
    });
  };
}

Result<Conversation> prepare_edi_send(Context& context, const Conversation& conversation) {
  if (!conversation.edi->is_unenveloped) return convert_to_plain_document(conversation);
  const auto edi_context = WB_TRY(EdiContext::create(context, conversation));
  auto prepared =
      WB_TRY(conversation.edi->kind == EdiKind::batch ? write_batch(edi_context, conversation)
                                                      : envelope_request(edi_context, conversation));
  if (prepared.has_ended()) return fail(Code::cancelled, "the conversation ended before it was enveloped");
  return convert_to_plain_document(std::move(prepared));
}

}  // namespace waybill::engine
