#include "gateway/engine/edi/ack_reconciler.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "protocols/edi/json.hpp"

namespace waybill::engine {
namespace {

std::string describe_ack_status(AckStatus ack_status) {
  std::string status_text(to_string(ack_status));
  std::ranges::replace(status_text, '-', ' ');
  return status_text;
}

std::string format_set_report(const edi::TransactionSetRef& set_ref, const edi::AckResult& ack_result) {
  std::vector<std::string> errors;
  std::ranges::transform(ack_result.errors, std::back_inserter(errors), edi::encode_json_string);
  return fmt::format(
      R"({{"type":{},"interchangeControlNumber":{},"groupControlNumber":{},"controlNumber":{},"verdict":"{}","errors":[{}]}})",
      edi::encode_json_string(set_ref.set.type), edi::encode_json_string(set_ref.interchange.control_number),
      edi::encode_json_string(set_ref.group.control_number),
      edi::encode_json_string(set_ref.set.control_number),
      ack_result.is_receipt_only ? "received" : to_string(ack_result.status), join(errors, ","));
}

// Applies one acknowledgment to the sets that it covers.
class AckMatcher {
 public:
  AckMatcher(const EdiContext& edi_context, Id file_id, const edi::AckReport& ack_report,
             const SentEnvelope& sent_envelope)
      : edi_context_(edi_context),
        file_id_(file_id),
        ack_report_(ack_report),
        sent_envelope_(sent_envelope),
        sets_(sent_envelope.outbound_interchange->list_sets(edi_context.syntax)),
        ack_names_(get_ack_names(edi_context.syntax, sets_)) {}

  Status apply_ack() {
    PendingCommits pending_commits(edi_context_.context);
    // The batch is updated last: while it is unacknowledged, a retry finds its members again.
    for (const auto& member : WB_TRY(
             edi_context_.context.conversation_store.find_all(sent_envelope_.conversation.edi->member_ids)))
      WB_TRY(submit_ack(pending_commits, member.id,
                        get_covered_sets(member.edi->first_set_index, member.edi->set_count)));
    WB_TRY(pending_commits.wait_all());
    WB_TRY(
        submit_ack(pending_commits, sent_envelope_.conversation.id, get_covered_sets(0, std::ssize(sets_))));
    WB_TRY(pending_commits.wait_all());
    return {};
  }

 private:
  // The sets of that range that are in the acknowledged envelope.
  std::span<const edi::TransactionSetRef> get_covered_sets(std::int64_t first_index,
                                                           std::int64_t count) const {
    const auto begin = std::max(first_index, sent_envelope_.first_set);
    const auto end = std::min(first_index + count, sent_envelope_.first_set + sent_envelope_.set_count);
    return begin < end ? std::span(sets_).subspan(begin, end - begin)
                       : std::span<const edi::TransactionSetRef>();
  }

  Status submit_ack(PendingCommits& pending_commits, Id conversation,
                    std::span<const edi::TransactionSetRef> sets) const {
    const auto report_writer = edi_context_.context.blob_store.create();
    WB_TRY(report_writer->write(
        fmt::format(R"({{"acknowledgment":{},"sets":[)", edi::encode_json_string(ack_report_.type))));
    std::set<std::string> acknowledged_names;
    std::map<AckStatus, std::size_t> counts;
    std::size_t covered_count = 0;
    std::string reason;
    bool is_receipt_only = false;
    for (const auto& set_ref : sets) {
      const auto ack_result = ack_report_.get_set_result(set_ref.group, set_ref.set);
      WB_TRY(report_writer->write((covered_count++ > 0 ? "," : "") + format_set_report(set_ref, ack_result)));
      acknowledged_names.insert(ack_names_.at(&set_ref.group));
      is_receipt_only = is_receipt_only || ack_result.is_receipt_only;
      if ((counts.empty() || ack_result.status > counts.rbegin()->first) && !ack_result.errors.empty())
        reason = escape_unprintable(fmt::format(": {} {}: {}", set_ref.set.type, set_ref.set.control_number,
                                                join(ack_result.errors, "; ")));
      ++counts[ack_result.status];
    }
    if (covered_count == 0) return {};
    const auto [ack_status, count] = *counts.rbegin();
    if (is_receipt_only && ack_status != AckStatus::rejected) {
      pending_commits.submit(
          conversation, [type = escape_unprintable(ack_report_.type)](Transition& transition) {
            transition.record_event("interchange-acknowledged", "the " + type + " only confirms receipt");
          });
      return {};
    }
    WB_TRY(report_writer->write(fmt::format(R"(],"verdict":"{}"}})", to_string(ack_status))));
    const auto blob = WB_TRY(report_writer->finish());
    const auto count_prefix =
        count == covered_count ? "" : fmt::format("{} of {} sets ", count, covered_count);
    const auto status_text =
        fmt::format("{}{} by {}, in its {}{}", count_prefix, describe_ack_status(ack_status),
                    edi_context_.route.partner.name, escape_unprintable(ack_report_.type), reason);
    constexpr std::size_t max_status_text_bytes = 2000;
    const FunctionalAck functional_ack{ack_status,
                                       escape_unprintable(status_text.substr(0, max_status_text_bytes)),
                                       blob.get_ref(), file_id_};
    pending_commits.submit(
        conversation,
        [functional_ack,
         names = std::vector(acknowledged_names.begin(), acknowledged_names.end())](Transition& transition) {
          state_machine::handle_functional_ack(transition, functional_ack, names);
        },
        {blob});
    return {};
  }

  const EdiContext& edi_context_;
  const Id file_id_;
  const edi::AckReport& ack_report_;
  const SentEnvelope& sent_envelope_;
  const std::vector<edi::TransactionSetRef> sets_;
  const std::map<const edi::Group*, std::string> ack_names_;
};

}  // namespace

Status AckReconciler::apply_interchange(const edi::Interchange& interchange,
                                        const std::vector<edi::TransactionSetRef>& sets) {
  for (const auto& text : interchange.ungrouped_segments) {
    const auto segment = interchange.parse_segment(text);
    edi::AckReports ack_reports;
    edi_context_.syntax.parse_ack_segment(segment, ack_reports);
    if (!ack_reports.items.empty()) {
      WB_TRY(apply_ack_report(ack_reports.items.front()));
    } else if (segment.get_tag() == "TA3") {
      result_.errors.push_back("the delivery notice " + quote(text) + " is not supported");
    } else {
      result_.ignored_notices.push_back(quote(text) + " is an instruction to the network");
    }
  }
  for (const auto& set_ref : sets) {
    if (!edi_context_.syntax.is_acknowledgment(set_ref.set)) continue;
    edi::AckReports ack_reports;
    WB_TRY(edi::read_set(set_ref, [&](const edi::Segment& segment) {
      edi_context_.syntax.parse_ack_segment(segment, ack_reports);
    }));
    if (ack_reports.items.empty())
      result_.errors.push_back(
          escape_unprintable(set_ref.set.type + ' ' + set_ref.set.control_number + " names no interchange"));
    for (auto& ack_report : ack_reports.items) WB_TRY(apply_ack_report(ack_report));
  }
  return {};
}

Status AckReconciler::apply_ack_report(edi::AckReport& ack_report) {
  const auto name = ack_report.is_group_level
                        ? format_group_name(ack_report.functional_id, ack_report.control_number)
                        : format_interchange_name(ack_report.control_number);
  const auto description = fmt::format("the {} for {}", escape_unprintable(ack_report.type), name);
  const auto sent_envelope = WB_TRY(correlator_.find_envelope(ack_report, name));
  if (!sent_envelope) return report_unmatched(ack_report, name, description);
  const auto& conversation = sent_envelope->conversation;
  if (!sent_envelope->unknown_references.empty()) {
    const auto mismatch =
        fmt::format("lists {}, which was not sent in it", quote(sent_envelope->unknown_references.front()));
    result_.errors.push_back(description + ' ' + mismatch);
    // A rejection still applies if its control number alone identifies the envelope.
    const bool is_rejection = ack_report.overall_result.status == AckStatus::rejected ||
                              ack_report.count_listed(AckStatus::rejected) > 0;
    if (!ack_report.is_conclusive || !is_rejection || !sent_envelope->has_unique_control_number ||
        !sent_envelope->is_unacknowledged)
      return {};
    ack_report.reject_all("it " + mismatch);
  } else if (ack_report.is_conclusive &&
             ack_report.set_count.value_or(sent_envelope->set_count) != sent_envelope->set_count) {
    ack_report.reject_all(fmt::format("AK902 counts {} sets, and {} were sent", *ack_report.set_count,
                                      sent_envelope->set_count));
  }
  result_.events.push_back({"matched", description + " answers conversation " + conversation.id.text()});
  result_.keys.insert(result_.keys.end(), conversation.keys.begin(), conversation.keys.end());
  if (ack_report.is_conclusive)
    return AckMatcher(edi_context_, source_file_id_, ack_report, *sent_envelope).apply_ack();
  if (ack_report.is_group_level) result_.errors.push_back(description + " has no verdict");
  WB_TRY(edi_context_.context.commit_transition(conversation.id, [&](Transition& transition) {
    transition.record_event("interchange-acknowledged", description + " leaves the sets to be judged");
  }));
  return {};
}

// Some applications acknowledge our acknowledgments, which is harmless unless they reject them.
Status AckReconciler::report_unmatched(const edi::AckReport& ack_report, const std::string& name,
                                       const std::string& description) {
  bool refers_to_ack = ack_report.functional_id == "FA";
  if (!ack_report.is_group_level)
    refers_to_ack = !WB_TRY(edi_context_.context.edi_store.find_by_reference(
                                edi_context_.make_acknowledgment_reference(name), 1))
                         .empty();
  if (!refers_to_ack) {
    result_.errors.push_back(description + " matches nothing that was sent to " +
                             edi_context_.route.partner.name);
  } else if (ack_report.overall_result.status == AckStatus::rejected) {
    result_.errors.push_back(description + " rejects an acknowledgment of ours");
  } else {
    result_.ignored_notices.push_back(description + " acknowledges an acknowledgment");
  }
  return {};
}

}  // namespace waybill::engine
