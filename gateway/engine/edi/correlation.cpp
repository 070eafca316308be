#include "gateway/engine/edi/correlation.hpp"

#include <algorithm>
#include <tuple>

namespace waybill::engine {
namespace {

// One of the first candidates nearly always matches, and each candidate must be parsed.
constexpr int initial_candidate_limit = 10;
constexpr int max_candidate_limit = 1000;

auto get_rank(const SentEnvelope& envelope) {
  return std::tuple(envelope.unknown_references.empty(), envelope.matches_metadata, envelope.is_replay,
                    envelope.is_unacknowledged);
}

bool is_exact_match(const std::optional<SentEnvelope>& envelope) {
  return envelope && envelope->unknown_references.empty() && envelope->matches_metadata &&
         (envelope->is_replay || envelope->is_unacknowledged);
}

bool matches_ack_metadata(const edi::AckReport& ack_report, const edi::Interchange& interchange,
                          std::int64_t set_count) {
  const auto header = interchange.parse_segment(interchange.header);
  return ack_report.set_count.value_or(set_count) == set_count &&
         (ack_report.timestamp.empty() ||
          ack_report.timestamp == header.get_element(9) + header.get_element(10));
}

}  // namespace

Result<std::optional<SentEnvelope>> Correlator::find_envelope(const edi::AckReport& ack_report,
                                                              const std::string& name) {
  for (int limit = may_replay_ ? max_candidate_limit : initial_candidate_limit;;
       limit = max_candidate_limit) {
    auto candidates =
        WB_TRY(edi_context_.context.edi_store.find_by_reference(edi_context_.get_key_prefix() + name, limit));
    const bool is_exhausted = limit == max_candidate_limit || std::ssize(candidates) < limit;
    auto best = WB_TRY(select_best(std::move(candidates), ack_report));
    if (!ack_report.is_conclusive) return best;
    if (!is_exhausted && !is_exact_match(best)) continue;
    if (best && best->unknown_references.empty())
      matched_envelopes_.emplace(best->conversation.id, best->first_set);
    return best;
  }
}

bool Correlator::was_acknowledged_by_source(const Conversation& conversation) const {
  return conversation.edi->worst_ack && conversation.edi->worst_ack->source_conversation == source_file_id_;
}

Result<std::optional<SentEnvelope>> Correlator::select_best(std::vector<Conversation> candidates,
                                                            const edi::AckReport& ack_report) {
  // Possible replays, then the open ones from the oldest, then the others from the newest.
  std::ranges::sort(candidates, [&](const Conversation& left, const Conversation& right) {
    const auto get_tier = [&](const Conversation& candidate) {
      return std::pair(!was_acknowledged_by_source(candidate), candidate.has_ended());
    };
    if (get_tier(left) != get_tier(right)) return get_tier(left) < get_tier(right);
    return left.has_ended() ? right.id < left.id : left.id < right.id;
  });
  std::optional<SentEnvelope> best;
  for (const auto& candidate : candidates) {
    auto envelopes = WB_TRY(list_envelopes(candidate, ack_report));
    for (auto& envelope : envelopes) {
      envelope.has_unique_control_number = candidates.size() == 1 && envelopes.size() == 1;
      if (!best || get_rank(envelope) > get_rank(*best)) best = std::move(envelope);
    }
    if (is_exact_match(best)) break;
  }
  return best;
}

Result<std::vector<SentEnvelope>> Correlator::list_envelopes(const Conversation& conversation,
                                                             const edi::AckReport& ack_report) {
  std::vector<SentEnvelope> envelopes;
  if (const auto& ref = conversation.request->document.content;
      !cached_interchange_ || cached_interchange_->hashed_document.document.content.get_ref() != ref) {
    const auto content = edi_context_.context.conversation_store.load_blob(ref);
    // Retention has removed the payload.
    if (!content && content.error().code == Code::not_found) return envelopes;
    OutboundInterchange outbound_interchange;
    outbound_interchange.hashed_document.document.content = WB_TRY(content);
    outbound_interchange.envelope_tree = WB_TRY(edi::parse_envelopes(*content->open(), edi_context_.syntax));
    cached_interchange_ = std::make_shared<const OutboundInterchange>(std::move(outbound_interchange));
  }
  const auto& edi_state = *conversation.edi;
  const auto ack_names =
      get_ack_names(edi_context_.syntax, cached_interchange_->list_sets(edi_context_.syntax));
  const auto is_group_unacknowledged = [&](const edi::Group* group) {
    const auto name = ack_names.find(group);
    return name != ack_names.end() && std::ranges::count(edi_state.unacknowledged, name->second) > 0;
  };
  std::int64_t set_index = 0;
  for (const auto& interchange : cached_interchange_->envelope_tree.interchanges) {
    const auto add_envelope = [&](const std::vector<const edi::Group*>& groups) {
      auto& envelope = envelopes.emplace_back(SentEnvelope{conversation, cached_interchange_, set_index});
      for (const auto* group : groups) envelope.set_count += std::ssize(group->sets);
      envelope.unknown_references = ack_report.find_unknown(groups);
      envelope.matches_metadata = matches_ack_metadata(ack_report, interchange, envelope.set_count);
      envelope.is_unacknowledged =
          !edi_state.worst_ack || std::ranges::any_of(groups, is_group_unacknowledged);
      envelope.is_replay = !envelope.is_unacknowledged && was_acknowledged_by_source(conversation) &&
                           !matched_envelopes_.contains({conversation.id, set_index});
    };
    if (!ack_report.is_group_level &&
        edi::is_same_control_number(interchange.control_number, ack_report.control_number)) {
      std::vector<const edi::Group*> groups;
      groups.reserve(interchange.groups.size());
      for (const auto& group : interchange.groups) groups.push_back(&group);
      add_envelope(groups);
    }
    for (const auto& group : interchange.groups) {
      if (ack_report.is_group_level && group.functional_id == ack_report.functional_id &&
          edi::is_same_control_number(group.control_number, ack_report.control_number))
        add_envelope({&group});
      set_index += std::ssize(group.sets);
    }
  }
  return envelopes;
}

}  // namespace waybill::engine
