#pragma once

#include <set>

#include "gateway/engine/edi/edi_context.hpp"

// Matches an inbound acknowledgment to the group or interchange that was sent.
namespace waybill::engine {

// A group or an interchange that we sent, as the subject of an acknowledgment.
struct SentEnvelope {
  Conversation conversation;
  std::shared_ptr<const OutboundInterchange> outbound_interchange;
  // Its range in OutboundInterchange::list_sets().
  std::int64_t first_set = 0;
  std::int64_t set_count = 0;
  // The sets and groups that the acknowledgment lists but this envelope does not contain.
  std::vector<std::string> unknown_references;
  // The acknowledgment's set count and timestamp, where present, equal those of the envelope.
  bool matches_metadata = false;
  bool is_unacknowledged = false;
  // This same acknowledgment has been applied to it, by an earlier attempt.
  bool is_replay = false;
  // No other envelope was sent under its control number.
  bool has_unique_control_number = false;
};

// Finds the envelope that an acknowledgment refers to. An application may reuse control numbers, so the
// listed sets and the counts are compared too; ties are resolved in sending order. Not thread-safe.
class Correlator {
 public:
  // `source_file_id` is the file under whose id the acknowledgments are applied.
  Correlator(const EdiContext& edi_context, Id source_file_id, bool may_replay)
      : edi_context_(edi_context), source_file_id_(source_file_id), may_replay_(may_replay) {}

  Result<std::optional<SentEnvelope>> find_envelope(const edi::AckReport& ack_report,
                                                    const std::string& name);

 private:
  Result<std::optional<SentEnvelope>> select_best(std::vector<Conversation> candidates,
                                                  const edi::AckReport& ack_report);
  Result<std::vector<SentEnvelope>> list_envelopes(const Conversation& conversation,
                                                   const edi::AckReport& ack_report);
  bool was_acknowledged_by_source(const Conversation& conversation) const;

  const EdiContext& edi_context_;
  const Id source_file_id_;
  const bool may_replay_;
  // The conversation id and first set index of each envelope that this object has matched.
  std::set<std::pair<Id, std::int64_t>> matched_envelopes_;
  // Consecutive acknowledgments often refer to the same interchange.
  std::shared_ptr<const OutboundInterchange> cached_interchange_;
};

}  // namespace waybill::engine
