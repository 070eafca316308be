#pragma once

#include "gateway/engine/context.hpp"
#include "gateway/interfaces/audit.hpp"

namespace waybill::engine {

// One page of the results of an audit verification.
struct VerificationPage {
  // Set only in the first page.
  std::optional<Checkpoint> newest_checkpoint;
  std::int64_t checkpoint_count = 0;
  std::int64_t admin_event_count = 0;
  std::int64_t conversation_count = 0;
  std::vector<IntegrityViolation> violations;
  // The cursor of the next page. Empty after the last page.
  std::string next_cursor;
};

// Writes audit checkpoints on its own thread, and verifies the audit trail. `context` and `trail` must
// outlive it.
class Auditor : NonCopyable {
 public:
  Auditor(Context& context, AuditTrail& trail) : context_(context), trail_(trail) {}

  // Verifies for a few seconds. With an empty `cursor` it first writes a checkpoint, and checks that
  // `expected_checkpoint` exists unless that is empty.
  Result<VerificationPage> verify(std::string_view cursor, std::string_view expected_checkpoint) const;
  // Returns nullopt before the first checkpoint pass.
  std::optional<Time> get_last_checkpoint_time() const;

 private:
  Duration write_checkpoint();
  Status check_expected_checkpoint(std::string_view expected_checkpoint, VerificationPage& page) const;
  Status check_conversation_batch(Id after_id, Time deadline, VerificationPage& page) const;

  Context& context_;
  AuditTrail& trail_;
  std::atomic<Time> last_checkpoint_at_{Time()};
  std::int64_t last_logged_number_ = 0;
  Time next_log_at_;
  PeriodicTask checkpoint_task_{[this] { return write_checkpoint(); }};
};

// Returns a tar archive that is generated as it is read.
Result<Stream> export_evidence(Context& context, AuditTrail& trail, Id conversation);

}  // namespace waybill::engine
