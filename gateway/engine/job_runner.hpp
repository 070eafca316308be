#pragma once

#include <atomic>

#include "gateway/engine/context.hpp"
#include "gateway/engine/destination_backoff.hpp"
#include "gateway/engine/job_leases.hpp"
#include "gateway/engine/queue_suspension.hpp"
#include "gateway/engine/sender.hpp"

namespace waybill::engine {

struct ClaimedJob {
  Job job;
  Time claimed_at;
  // If the job was queued behind failing jobs for the same destination: the time of their first failure.
  std::optional<Time> blocked_since;
  bool is_probe = false;
};

// What an attempt indicates about the health of its destination.
struct AttemptOutcome {
  bool was_attempted = false;
  // Set if the attempt failed, and may succeed later.
  std::optional<DestinationBackoff::Failure> transient_failure;
};

// Makes one attempt at a claimed job, and commits its result. Blocks and is thread-safe.
class JobRunner : NonCopyable {
 public:
  // Transfers are aborted at `shutdown_deadline`. All arguments must outlive this object.
  JobRunner(Context& context, const SenderRegistry& senders, const JobLeases& leases,
            const QueueSuspension& queue_suspension, const std::atomic<Time>& shutdown_deadline)
      : context_(context),
        senders_(senders),
        leases_(leases),
        queue_suspension_(queue_suspension),
        shutdown_deadline_(shutdown_deadline) {}

  AttemptOutcome run(ClaimedJob& claimed) const;

 private:
  AttemptOutcome attempt_transfer(const ClaimedJob& claimed) const;
  Result<state_machine::SendResult> dispatch_to_sender(const Job& job,
                                                       const ResolvedAgreement& resolved) const;
  std::optional<Conversation> commit_result(const Job& job,
                                            const std::function<void(Transition&)>& transition_handler,
                                            const std::vector<Blob>& blobs) const;
  bool is_stopping() const { return now() >= shutdown_deadline_.load(); }
  bool must_abort(const Job& job) const;

  Context& context_;
  const SenderRegistry& senders_;
  const JobLeases& leases_;
  const QueueSuspension& queue_suspension_;
  const std::atomic<Time>& shutdown_deadline_;
};

}  // namespace waybill::engine
