#pragma once

#include "gateway/engine/edi/correlation.hpp"

// Reconciliation of inbound functional acknowledgments with the interchanges that were sent.
namespace waybill::engine {

// The result of applying the acknowledgments in a file.
struct ReconcileResult {
  std::vector<Event> events;
  // Items that need no action; they are only audited.
  std::vector<std::string> ignored_notices;
  std::vector<std::string> errors;
  std::vector<BusinessKey> keys;
};

// Applies a partner's acknowledgments to the sent conversations. Idempotent. Not thread-safe; `edi_context`
// and `result` must outlive it.
class AckReconciler {
 public:
  // `source_file_id` is the file in which the acknowledgments were first received.
  AckReconciler(const EdiContext& edi_context, Id source_file_id, bool may_replay, ReconcileResult& result)
      : edi_context_(edi_context),
        source_file_id_(source_file_id),
        result_(result),
        correlator_(edi_context, source_file_id, may_replay) {}

  Status apply_interchange(const edi::Interchange& interchange,
                           const std::vector<edi::TransactionSetRef>& sets);

 private:
  Status apply_ack_report(edi::AckReport& ack_report);
  Status report_unmatched(const edi::AckReport& ack_report, const std::string& name,
                          const std::string& description);

  const EdiContext& edi_context_;
  const Id source_file_id_;
  ReconcileResult& result_;
  Correlator correlator_;
};

}  // namespace waybill::engine
