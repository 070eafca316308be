#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "gateway/engine/edi/ack_reconciler.hpp"
#include "gateway/engine/edi/duplicates.hpp"
#include "gateway/engine/edi/split_writer.hpp"
#include "protocols/edi/limits.hpp"

namespace waybill::engine {
namespace {

constexpr std::size_t max_events_per_kind = 20;
constexpr std::size_t max_keys_per_ack = 1000;

// The identifier of a rejected envelope may be too long for a database index.
std::string format_identifier(std::string_view identifier) {
  return escape_unprintable(identifier.substr(0, limits::max_edi_identifier_bytes));
}

class InterchangeSplitter {
 public:
  InterchangeSplitter(const EdiContext& edi_context, const Conversation& file, Blob content,
                      edi::EnvelopeTree envelope_tree)
      : edi_context_(edi_context),
        file_(file),
        content_(std::move(content)),
        envelope_tree_(std::move(envelope_tree)) {}

  Status split_all(const std::function<bool()>& is_cancelled) {
    check_parties(envelope_tree_, edi_context_.route.agreement, edi_context_.route.partner,
                  edi_context_.route.host);
    prior_deliveries_ = WB_TRY(claim_interchanges(edi_context_, file_, content_, envelope_tree_));
    WB_TRY(reserve_control_numbers());
    for (const auto& interchange : envelope_tree_.interchanges) {
      const auto valid_sets = list_valid_sets(interchange);
      const auto* prior_delivery = find_prior_delivery(interchange);
      const bool delivers_entire_interchange =
          edi_context_.settings.delivery_mode == EdiDelivery::interchange && !valid_sets.empty() &&
          (prior_delivery == nullptr || prior_delivery->delivered_sets.empty()) &&
          valid_sets.size() == list_transaction_sets(edi_context_.syntax, content_, interchange).size() &&
          !edi_context_.syntax.contains_only_acks(interchange);
      interchange_keys_.clear();
      WB_TRY(deliver_sets(interchange, delivers_entire_interchange, is_cancelled));
      const bool needs_processing = WB_TRY(split_writer_.advance_item());
      if (needs_processing && delivers_entire_interchange && is_accepted(interchange))
        WB_TRY(deliver_interchange(interchange, valid_sets));
      WB_TRY(reconcile_acks(interchange, valid_sets));
      WB_TRY(queue_acks(interchange, needs_processing));
    }
    return split_writer_.finish([this](Transition& transition) { record_outcome(transition); });
  }

 private:
  const PriorDelivery* find_prior_delivery(const edi::Interchange& interchange) const {
    const auto found = prior_deliveries_.find(&interchange);
    return found == prior_deliveries_.end() ? nullptr : &found->second;
  }

  bool is_duplicate(const edi::Interchange& interchange) const {
    const auto* prior_delivery = find_prior_delivery(interchange);
    return prior_delivery != nullptr && prior_delivery->is_complete;
  }

  bool is_accepted(const edi::Interchange& interchange) const {
    return interchange.errors.empty() && !is_duplicate(interchange);
  }

  std::vector<edi::TransactionSetRef> list_valid_sets(const edi::Interchange& interchange) const {
    std::vector<edi::TransactionSetRef> valid_sets;
    std::ranges::copy_if(list_transaction_sets(edi_context_.syntax, content_, interchange),
                         std::back_inserter(valid_sets), is_valid_set);
    return valid_sets;
  }

  // Also runs for interchanges that an earlier attempt reconciled, so that the file's outcome lists every
  // error. An administrator's resend retries matching the acknowledgments of a duplicate.
  Status reconcile_acks(const edi::Interchange& interchange,
                        const std::vector<edi::TransactionSetRef>& valid_sets) {
    if (!interchange.errors.empty() || (is_duplicate(interchange) && !file_.original_id)) return {};
    const auto* prior_delivery = find_prior_delivery(interchange);
    const auto source_file_id = prior_delivery == nullptr ? file_.id : prior_delivery->file_id;
    const bool may_replay = source_file_id != file_.id || file_.edi->progress > 0;
    return reconcilers_
        .try_emplace(source_file_id, edi_context_, source_file_id, may_replay, reconcile_result_)
        .first->second.apply_interchange(interchange, valid_sets);
  }

  std::vector<edi::PendingAck> list_pending_acks(const edi::Interchange& interchange) const {
    // A duplicate is already acknowledged, unless the partner resent it because that acknowledgment is
    // missing.
    const bool is_resent_by_partner = file_.is_resend && !file_.original_id;
    if (!edi_context_.route.agreement.send || (is_duplicate(interchange) && !is_resent_by_partner)) return {};
    return edi_context_.syntax.list_pending_acks(interchange, edi_context_.settings.ack_mode);
  }

  Status reserve_control_numbers() {
    auto control_number_request = edi_context_.make_control_number_request(0, 0);
    for (const auto& interchange : envelope_tree_.interchanges) {
      for (const auto& pending_ack : list_pending_acks(interchange)) {
        ++control_number_request.interchange_count;
        control_number_request.group_count += pending_ack.group_count;
      }
    }
    if (control_number_request.interchange_count == 0) return {};
    const auto numbered_file =
        WB_TRY(edi_context_.context.commit_transition(file_.id, [&](Transition& transition) {
          if (transition.conversation.edi->interchange_number != 0) return;
          transition.effects.control_number_request = control_number_request;
          transition.record_event("checked", fmt::format("acknowledgments to send: {}",
                                                         control_number_request.interchange_count));
        }));
    next_ack_header_ = {.time = get_wall_time(),
                        .control_number = numbered_file.edi->interchange_number,
                        .group_control_number = numbered_file.edi->group_number};
    return {};
  }

  Conversation make_child(EdiKind kind, Fields fields) const {
    auto child = edi_context_.make_conversation(Role::responder, kind);
    if (kind == EdiKind::set) child.transport = file_.transport;
    child.operation = format_edi_operation(fields);
    child.transaction_id = file_.transaction_id;
    child.is_resend = file_.is_resend && kind == EdiKind::set;
    child.edi->parent = file_.id;
    child.edi->fields = std::move(fields);
    return child;
  }

  void deliver_document(const edi::TransactionSetRef& first_set, StoredDocument document,
                        const std::string& description) {
    auto set = make_child(EdiKind::set, make_edi_fields(first_set));
    set.request = Leg{std::move(document)};
    auto keys = key_finder_.extract_keys();
    for (const auto& key : keys) {
      if (interchange_keys_.size() < max_keys_per_ack) interchange_keys_.insert(key);
    }
    split_writer_.add_child(std::move(set), std::move(keys),
                            {"received", description + ", from conversation " + file_.id.text()});
  }

  Status deliver_sets(const edi::Interchange& interchange, bool delivers_entire_interchange,
                      const std::function<bool()>& is_cancelled) {
    const bool as_json = edi_context_.settings.delivery_mode == EdiDelivery::json;
    const bool should_deliver = is_accepted(interchange);
    const auto* prior_delivery = find_prior_delivery(interchange);
    for (const auto& set_ref : list_transaction_sets(edi_context_.syntax, content_, interchange)) {
      if (is_cancelled())
        return make_transient_error(Code::unavailable, "the gateway stopped while it split the file");
      const bool needs_processing = WB_TRY(split_writer_.advance_item());
      if (!should_deliver || !is_valid_set(set_ref) || edi_context_.syntax.is_acknowledgment(set_ref.set))
        continue;
      if (prior_delivery != nullptr && prior_delivery->delivered_sets.contains(&set_ref.set)) continue;
      ++delivered_count_;
      if (!needs_processing || delivers_entire_interchange) continue;
      const auto write_set = [&](Sink& sink) {
        return (as_json ? edi::write_json : edi::write_standalone_interchange)(
            set_ref, sink,
            [&](const edi::Segment& segment) { key_finder_.visit_segment(set_ref.set, segment); });
      };
      auto document = WB_TRY(split_writer_.store_document(
          as_json ? "application/json" : get_edi_content_type(edi_context_.syntax),
          file_.request->document.file_name, write_set));
      deliver_document(set_ref, std::move(document),
                       escape_unprintable(set_ref.set.type + ' ' + set_ref.set.control_number));
    }
    return {};
  }

  Status deliver_interchange(const edi::Interchange& interchange,
                             const std::vector<edi::TransactionSetRef>& sets) {
    for (const auto& set_ref : sets)
      WB_TRY(edi::read_set(
          set_ref, [&](const edi::Segment& segment) { key_finder_.visit_segment(set_ref.set, segment); }));
    deliver_document(sets.front(), WB_TRY(get_interchange_document(interchange)),
                     format_interchange_name(interchange.control_number));
    return {};
  }

  Result<StoredDocument> get_interchange_document(const edi::Interchange& interchange) const {
    auto document = file_.request->document;
    document.content_type = get_edi_content_type(edi_context_.syntax);
    if (envelope_tree_.interchanges.size() == 1 && envelope_tree_.errors.empty()) return document;
    return WB_TRY(store_and_hash({content_.slice(interchange.offset, interchange.size), document.content_type,
                                  document.file_name}))
        .to_stored_document();
  }

  Status queue_acks(const edi::Interchange& interchange, bool needs_processing) {
    for (const auto& pending_ack : list_pending_acks(interchange)) {
      const auto ack_header = next_ack_header_;
      ++next_ack_header_.control_number;
      next_ack_header_.group_control_number += pending_ack.group_count;
      if (!needs_processing) continue;
      const auto control = edi_context_.syntax.format_control_number(ack_header.control_number);
      auto acknowledgment = make_child(
          EdiKind::acknowledgment,
          {{"documentType", pending_ack.type},
           {"interchangeVersion", format_identifier(interchange.version)},
           {"groupVersion",
            interchange.groups.empty() ? "" : format_identifier(interchange.groups.front().version)},
           {"interchangeControlNumber", control},
           {"acknowledges", format_identifier(interchange.control_number)},
           {"verdict", std::string(to_string(get_ack_status(interchange, pending_ack)))},
           {"test", interchange.is_test ? "true" : "false"}});
      auto ack_document = split_writer_.store_document(
          get_edi_content_type(edi_context_.syntax),
          fmt::format("{}-{}-{}.edi", edi_context_.route.host.name, pending_ack.type, control),
          [&](Sink& sink) {
            return edi_context_.syntax.write_acknowledgment(pending_ack, interchange, ack_header, sink);
          });
      if (!ack_document && ack_document.error().code == Code::edi_envelope) {
        reconcile_result_.errors.push_back("no " + pending_ack.type +
                                           " can be written: " + ack_document.error().message);
        continue;
      }
      acknowledgment.response = Leg{WB_TRY(std::move(ack_document))};
      acknowledgment.request = Leg{WB_TRY(get_interchange_document(interchange))};
      split_writer_.add_child(
          std::move(acknowledgment), {interchange_keys_.begin(), interchange_keys_.end()},
          {"answered", fmt::format("a {} for {}, from conversation {}", pending_ack.type,
                                   format_interchange_name(interchange.control_number), file_.id.text())},
          {edi_context_.make_acknowledgment_reference(format_interchange_name(control))});
    }
    return {};
  }

  AckStatus get_ack_status(const edi::Interchange& interchange, const edi::PendingAck& pending_ack) const {
    const bool are_all_sets_valid =
        pending_ack.type == "TA1" ||
        std::ranges::all_of(list_transaction_sets(edi_context_.syntax, content_, interchange), is_valid_set);
    return interchange.errors.empty() && are_all_sets_valid ? AckStatus::accepted : AckStatus::rejected;
  }

  void record_outcome(Transition& transition) const {
    const auto syntax_errors = envelope_tree_.collect_errors();
    const auto take_limited = std::views::take(max_events_per_kind);
    for (const auto& syntax_error : syntax_errors | take_limited)
      transition.record_event("fault", syntax_error.to_string());
    for (const auto& [interchange, prior_delivery] : prior_deliveries_ | take_limited) {
      if (!prior_delivery.is_complete && prior_delivery.delivered_sets.empty()) continue;
      const auto name = format_interchange_name(interchange->control_number);
      transition.record_event(
          "repeated", prior_delivery.is_complete
                          ? fmt::format("{} came before, in conversation {}; it is not delivered twice", name,
                                        prior_delivery.file_id.text())
                          : fmt::format("{} sets of {} came before; they are not delivered twice",
                                        prior_delivery.delivered_sets.size(), name));
    }
    for (const auto& detail : reconcile_result_.ignored_notices | take_limited)
      transition.record_event("ignored", detail);
    for (const auto& event : reconcile_result_.events | take_limited) transition.record_events({event});
    for (const auto& error_text : reconcile_result_.errors | take_limited)
      transition.record_event("fault", error_text);
    const std::set keys(reconcile_result_.keys.begin(), reconcile_result_.keys.end());
    add_business_keys(transition, {keys.begin(), keys.end()});
    transition.conversation.is_duplicate = std::ranges::all_of(
        envelope_tree_.interchanges, [this](const auto& interchange) { return is_duplicate(interchange); });
    const auto delivery_summary = fmt::format("sets handed on: {}", delivered_count_);
    if (!syntax_errors.empty())
      return transition.end_conversation(
          {Code::edi_envelope, summarize_syntax_errors(syntax_errors) + "; " + delivery_summary});
    if (!reconcile_result_.errors.empty())
      return transition.end_conversation({Code::edi_envelope, reconcile_result_.errors.front()});
    transition.end_conversation({Code::ok, fmt::format("{}; acknowledgments matched: {}", delivery_summary,
                                                       reconcile_result_.events.size())});
  }

  const EdiContext& edi_context_;
  const Conversation& file_;
  const Blob content_;
  edi::EnvelopeTree envelope_tree_;
  PriorDeliveries prior_deliveries_;
  // The time and the numbers of the next acknowledgment.
  edi::InterchangeHeader next_ack_header_;
  edi::BusinessKeyCollector key_finder_{edi_context_.syntax, edi_context_.settings};
  // The business keys of the current interchange.
  std::set<BusinessKey> interchange_keys_;
  ReconcileResult reconcile_result_;
  // Keyed by the id of the file in which the acknowledgments were first received.
  std::map<Id, AckReconciler> reconcilers_;
  std::size_t delivered_count_ = 0;
  SplitWriter split_writer_{edi_context_, file_};
};

}  // namespace

Status split_file(const EdiContext& edi_context, const Conversation& file,
                  const std::function<bool()>& is_cancelled) {
  if (file.has_ended()) return {};
  auto content = WB_TRY(edi_context.context.conversation_store.load_blob(file.request->document.content));
  auto envelope_tree = WB_TRY(edi::parse_envelopes(*content.open(), edi_context.syntax));
  const auto split_status =
      InterchangeSplitter(edi_context, file, std::move(content), std::move(envelope_tree))
          .split_all(is_cancelled);
  // On a conflict the concurrent attempt finishes the file, or the job is claimed again when its lease
  // expires.
  return !split_status && split_status.error().code == Code::conflict ? Status() : split_status;
}

}  // namespace waybill::engine
