#include "gateway/engine/job_runner.hpp"

#include <spdlog/spdlog.h>

#include <thread>

#include "gateway/engine/cluster/cluster.hpp"
#include "gateway/engine/edi/edi.hpp"
#include "gateway/engine/partners/repackaging.hpp"

namespace waybill::engine {
namespace {

using namespace std::chrono_literals;

bool is_past_time_limit(const Job& job) {
  return job.kind == JobKind::send && now() >= job.conversation.send_deadline.value_or(Time::max());
}

auto& get_leg(auto& conversation, JobKind kind) {
  return kind == JobKind::send ? *conversation.get_outbound_leg() : *conversation.get_inbound_leg();
}

}  // namespace

AttemptOutcome JobRunner::run(ClaimedJob& claimed) const {
  auto& job = claimed.job;
  if (job.kind == JobKind::edi) {
    senders_.edi_handler(job, [this] { return is_stopping(); });
    return {.was_attempted = true};
  }
  // The conversation may have been cancelled since the job was claimed.
  if (now() - claimed.claimed_at > 50ms) {
    auto current = context_.conversation_store.find(job.conversation.id);
    if (!current) return {};
    job.conversation = std::move(*current);
  }
  if (job.kind == JobKind::send && (job.conversation.state != State::pending || is_past_time_limit(job))) {
    commit_result(job, state_machine::handle_time_limit_expired, {});
    return {};
  }
  return must_abort(job) ? AttemptOutcome() : attempt_transfer(claimed);
}

// A single node keeps transferring during a database outage, since no other node can take over its jobs.
bool JobRunner::must_abort(const Job& job) const {
  const auto lease = job.get_lease();
  return is_stopping() || is_past_time_limit(job) || leases_.is_lost(lease) ||
         (!context_.cluster.is_single_node() && leases_.is_expired(lease));
}

AttemptOutcome JobRunner::attempt_transfer(const ClaimedJob& claimed) const {
  const auto& job = claimed.job;
  const auto& conversation = job.conversation;
  const auto resolved = context_.resolve_agreement(conversation);
  state_machine::Attempt attempt{job.attempt, now()};
  if (resolved && resolved->agreement.send) {
    attempt.retry = resolved->agreement.send->retry;
    attempt.mdn_timeout = resolved->agreement.send->mdn_timeout;
  }
  if (claimed.is_probe) attempt.destination_failing_since = claimed.blocked_since;

  Result<state_machine::SendResult> result =
      make_transient_error(Code::internal, "the transfer threw an exception; see the log");
  // The error is transient, so an agreement removed by mistake can be restored while its messages stay
  // queued.
  call_catching_exceptions([&] {
    result = resolved ? dispatch_to_sender(job, *resolved)
                      : make_transient_error(Code::configuration, resolved.error().message);
  });
  const auto send_result = result ? std::move(*result) : state_machine::SendResult{result.error()};
  spdlog::log(send_result.failure ? spdlog::level::warn : spdlog::level::info,
              "conversation={} to={} job={} attempt={} queued={}ms took={}ms {}", conversation.id.text(),
              resolved ? resolved->partner.name : conversation.partner, to_string(job.kind), job.attempt,
              (attempt.started_at - job.queued_at) / 1ms, (now() - attempt.started_at) / 1ms,
              send_result.failure ? send_result.failure->message : send_result.detail);

  const auto suspended_duration =
      queue_suspension_.get_suspended_duration(job.queue_name, to_timer_time(conversation.updated_at));
  const auto transition_handler = [&](Transition& transition) {
    // Time spent paused or outside the schedule does not count towards `max_retry_duration`. Time spent
    // behind failing jobs does.
    auto& first_attempt_at = get_leg(transition.conversation, job.kind).first_attempt_at;
    if (first_attempt_at) {
      *first_attempt_at += suspended_duration;
    } else if (claimed.blocked_since && send_result.failure) {
      first_attempt_at = std::max(job.queued_at, *claimed.blocked_since);
    }
    (job.kind == JobKind::send ? state_machine::handle_send_result : state_machine::handle_mdn_send_result)(
        transition, attempt, send_result);
  };
  const auto committed = commit_result(job, transition_handler, send_result.blobs);
  if (!send_result.failure || !send_result.failure->retry) return {.was_attempted = true};
  const auto first_attempt_at = get_leg(committed ? *committed : conversation, job.kind).first_attempt_at;
  return {true, {{job.queued_at, first_attempt_at.value_or(attempt.started_at), attempt.retry}}};
}

Result<state_machine::SendResult> JobRunner::dispatch_to_sender(const Job& job,
                                                                const ResolvedAgreement& resolved) const {
  const auto is_aborted = [&] { return must_abort(job); };
  if (job.kind == JobKind::receipt) {
    const bool is_mail_mdn = job.conversation.get_inbound_leg()->mdn_url.starts_with(mailto_scheme);
    return senders_.mdn_senders.at(is_mail_mdn ? Transport::email : Transport::as2)(
        {job.conversation, resolved, job.attempt, is_aborted});
  }
  if (!resolved.agreement.send)
    return make_transient_error(Code::configuration,
                                "the agreement with " + resolved.partner.name + " has no send section");
  auto conversation = WB_TRY(discard_stale_packaging(context_, job.conversation, resolved));
  if (conversation.edi) conversation = WB_TRY(prepare_edi_send(context_, conversation));
  return senders_.document_senders.at(resolved.agreement.send->transport)(
      {conversation, resolved, job.attempt, is_aborted});
}

// Retries the commit while the error is transient. An unrecorded attempt would cause a duplicate send.
std::optional<Conversation> JobRunner::commit_result(
    const Job& job, const std::function<void(Transition&)>& transition_handler,
    const std::vector<Blob>& blobs) const {
  while (true) {
    auto committed = context_.commit_transition(job.conversation.id, transition_handler, blobs);
    if (committed) return std::move(*committed);
    if (!committed.error().retry || is_stopping()) {
      spdlog::warn("conversation={} {}", job.conversation.id.text(), committed.error().message);
      return std::nullopt;
    }
    std::this_thread::sleep_for(500ms);
  }
}

}  // namespace waybill::engine
