#include <fmt/core.h>

#include <algorithm>

#include "gateway/engine/edi/edi_context.hpp"
#include "protocols/edi/detection.hpp"
#include "protocols/edi/interchange_builder.hpp"

namespace waybill::engine {
namespace {

// Each group is tracked in its conversation until it is acknowledged.
constexpr std::int64_t max_groups_per_request = 2000;

Result<OutboundInterchange> parse_outbound_interchange(const EdiContext& edi_context,
                                                       HashedDocument hashed_document) {
  auto envelope_tree =
      WB_TRY(edi::parse_envelopes(*hashed_document.document.content.open(), edi_context.syntax));
  check_parties(envelope_tree, edi_context.route.agreement, edi_context.route.host,
                edi_context.route.partner);
  if (const auto syntax_errors = envelope_tree.collect_errors(); !syntax_errors.empty())
    return fail(Code::edi_envelope, summarize_syntax_errors(syntax_errors));
  OutboundInterchange outbound_interchange{std::move(hashed_document), std::move(envelope_tree)};
  if (std::max(outbound_interchange.count_groups(),
               std::ssize(outbound_interchange.envelope_tree.interchanges)) <= max_groups_per_request)
    return outbound_interchange;
  return fail(Code::too_large,
              fmt::format("a request may hold {} groups or interchanges at most", max_groups_per_request));
}

// The versions come from the publisher's operationID, or by default from the agreement.
Result<Fields> resolve_versions(const EdiContext& edi_context, const std::string& operation) {
  Fields versions{{"interchangeVersion", edi_context.settings.version},
                  {"groupVersion", edi_context.settings.group_version}};
  if (operation.empty() || operation == default_operation) return versions;
  const auto parts = split(operation, '/');
  const bool is_x12 = edi_context.syntax.traits.requires_groups;
  if (parts.size() != 3 || parts[0].size() != (is_x12 ? 5U : 1U) ||
      parse_integer(parts[0]).value_or(0) <= 0 || (is_x12 && !is_valid_name(parts[1]))) {
    return fail(Code::unknown_operation,
                fmt::format("the operationID of EDI is interchangeVersion/groupVersion/type, like {}; not {}",
                            is_x12 ? "00401/004010/850" : "3/D96A/ORDERS", quote(operation)));
  }
  return Fields{{"interchangeVersion", std::string(parts[0])}, {"groupVersion", std::string(parts[1])}};
}

Result<OutboundInterchange> envelope_sets(const EdiContext& edi_context, const EdiState& edi_state,
                                          const Blob& sets) {
  return build_interchange(edi_context, edi_state, [&](const auto& add_sets) -> Status {
    WB_TRY(add_sets(sets));
    return {};
  });
}

// Envelopes `sets` with placeholder control numbers, so that invalid content is rejected at publish time.
Result<OutboundInterchange> validate_by_enveloping(const EdiContext& edi_context, EdiState& edi_state,
                                                   const Blob& sets, const std::string& operation) {
  edi_state.fields = WB_TRY(resolve_versions(edi_context, operation));
  // If the first set names an implementation guide, that determines the versions and the delimiters.
  const auto source = sets.open();
  if (const auto guide = edi::find_implementation_guide(*source, edi_context.syntax); !guide.empty())
    edi_state.fields.set("groupVersion", guide);
  return envelope_sets(edi_context, edi_state, sets);
}

Result<std::vector<BusinessKey>> extract_business_keys(const EdiContext& edi_context,
                                                       const std::vector<edi::TransactionSetRef>& sets) {
  edi::BusinessKeyCollector key_finder(edi_context.syntax, edi_context.settings);
  for (const auto& set_ref : sets)
    WB_TRY(edi::read_set(
        set_ref, [&](const edi::Segment& segment) { key_finder.visit_segment(set_ref.set, segment); }));
  return key_finder.extract_keys();
}

std::vector<std::string> make_envelope_references(const EdiContext& edi_context,
                                                  const edi::EnvelopeTree& envelope_tree) {
  std::vector<std::string> references;
  for (const auto& interchange : envelope_tree.interchanges) {
    references.push_back(edi_context.get_key_prefix() + format_interchange_name(interchange.control_number));
    for (const auto& group : interchange.groups) {
      if (edi_context.syntax.traits.requires_groups)
        references.push_back(edi_context.get_key_prefix() +
                             format_group_name(group.functional_id, group.control_number));
    }
  }
  return references;
}

}  // namespace

std::vector<edi::TransactionSetRef> OutboundInterchange::list_sets(const edi::Syntax& syntax) const {
  std::vector<edi::TransactionSetRef> set_refs;
  for (const auto& interchange : envelope_tree.interchanges)
    std::ranges::copy(list_transaction_sets(syntax, hashed_document.document.content, interchange),
                      std::back_inserter(set_refs));
  return set_refs;
}

std::int64_t OutboundInterchange::count_groups() const {
  std::int64_t group_count = 0;
  for (const auto& interchange : envelope_tree.interchanges) group_count += std::ssize(interchange.groups);
  return group_count;
}

Result<OutboundInterchange> build_interchange(const EdiContext& edi_context, const EdiState& edi_state,
                                              const SetWriterCallback& write_sets) {
  const auto group_version = edi_state.fields.get("groupVersion");
  auto header = edi_context.syntax.make_interchange_header(edi_context.settings, group_version,
                                                           edi_state.fields.get("interchangeVersion"));
  header.sender = get_edi_identity(edi_context.route.host, edi_context.route.agreement);
  header.receiver = get_edi_identity(edi_context.route.partner, edi_context.route.agreement);
  header.time = get_wall_time();
  header.control_number = std::max<std::int64_t>(edi_state.interchange_number, 1);
  header.group_control_number = std::max<std::int64_t>(edi_state.group_number, 1);
  const auto blob_writer = edi_context.context.blob_store.create();
  edi::Writer writer(edi_context.syntax, header, *blob_writer);
  edi::InterchangeBuilder builder(edi_context.syntax, edi_context.settings, group_version, writer);
  WB_TRY(writer.begin_interchange());
  WB_TRY(write_sets([&](const Blob& sets) -> Result<std::int64_t> {
    WB_TRY(builder.add_sets(sets));
    return writer.get_set_count();
  }));
  WB_TRY(writer.finish());
  auto content = WB_TRY(blob_writer->finish());
  const auto name = fmt::format("{}-{}.edi", edi_context.route.host.name,
                                edi_context.syntax.format_control_number(header.control_number));
  return parse_outbound_interchange(
      edi_context,
      WB_TRY(store_and_hash({std::move(content), get_edi_content_type(edi_context.syntax), name})));
}

void set_expected_acks(EdiState& edi_state, const EdiContext& edi_context,
                       std::span<const edi::TransactionSetRef> sets) {
  if (!sets.empty()) edi_state.fields = make_edi_fields(sets.front());
  edi_state.ack_timeout = edi_context.settings.ack_timeout;
  std::set<std::string> names;
  const auto ack_names = get_ack_names(edi_context.syntax, sets);
  const edi::Group* previous_group = nullptr;
  for (const auto& set_ref : sets) {
    if (edi_context.syntax.is_acknowledgment(set_ref.set) ||
        std::exchange(previous_group, &set_ref.group) == &set_ref.group)
      continue;
    if (edi_state.ack_timeout > Duration::zero()) names.insert(ack_names.at(&set_ref.group));
  }
  edi_state.unacknowledged.assign(names.begin(), names.end());
}

void handle_enveloped(Transition& transition, const EdiContext& edi_context,
                      const OutboundInterchange& outbound_interchange) {
  auto& conversation = transition.conversation;
  auto document = outbound_interchange.hashed_document.to_stored_document();
  if (const auto& published_leg = conversation.request; conversation.edi->kind == EdiKind::request) {
    // A duplicate request is still detected by the identity of the published content.
    document.parts_sha256 = published_leg->document.get_content_digest();
    const auto& name = published_leg->document.file_name;
    if (!name.empty() && !name.ends_with(".json")) document.file_name = name;
  }
  conversation.request = Leg{document};
  conversation.edi->is_unenveloped = false;
  const auto sets = outbound_interchange.list_sets(edi_context.syntax);
  set_expected_acks(*conversation.edi, edi_context, sets);
  transition.effects.references = make_envelope_references(edi_context, outbound_interchange.envelope_tree);
  transition.record_event(
      "enveloped",
      fmt::format("interchange {}, sets: {}",
                  outbound_interchange.envelope_tree.interchanges.front().control_number, sets.size()));
}

Result<InitialTransition> begin_edi_request(Context& context, const ResolvedAgreement& route,
                                            Conversation& conversation, const Blob& content,
                                            const Fields& fields) {
  const EdiContext edi_context(context, route);
  auto& edi_state = conversation.edi.emplace();
  // A UNA may start either form.
  edi_state.is_unenveloped = !WB_TRY(edi::starts_interchange(*content.open(), edi_context.syntax));
  if (!edi_state.is_unenveloped)
    edi_state.is_unenveloped = WB_TRY(edi::starts_unenveloped_sets(*content.open(), edi_context.syntax));
  edi_state.is_batched = edi_state.is_unenveloped && edi_context.settings.batch;
  const auto outbound_interchange =
      WB_TRY(edi_state.is_unenveloped
                 ? validate_by_enveloping(edi_context, edi_state, content, conversation.operation)
                 : parse_outbound_interchange(edi_context, {{content}}));
  const auto sets = outbound_interchange.list_sets(edi_context.syntax);
  const auto keys = WB_TRY(extract_business_keys(edi_context, sets));
  set_expected_acks(edi_state, edi_context, sets);
  conversation.operation = sets.empty() ? "" : format_edi_operation(edi_state.fields);
  std::vector<std::string> references;
  std::optional<ControlNumberRequest> control_number_request;
  if (edi_state.is_unenveloped) {
    edi_state.unacknowledged.clear();
    for (const auto* name : {"interchangeControlNumber", "groupControlNumber", "controlNumber"})
      edi_state.fields.erase(name);
    if (!edi_state.is_batched)
      control_number_request =
          edi_context.make_control_number_request(1, outbound_interchange.count_groups());
  } else {
    references = make_envelope_references(edi_context, outbound_interchange.envelope_tree);
    conversation.request->document.content_type = get_edi_content_type(edi_context.syntax);
  }
  return [=](Transition& transition) {
    state_machine::handle_request_published(transition, fields);
    add_business_keys(transition, keys);
    transition.effects.references = references;
    transition.effects.control_number_request = control_number_request;
  };
}

Result<Conversation> envelope_request(const EdiContext& edi_context, const Conversation& request) {
  const auto sets =
      WB_TRY(edi_context.context.conversation_store.load_blob(request.request->document.content));
  const auto outbound_interchange = WB_TRY(envelope_sets(edi_context, *request.edi, sets));
  const auto apply_transition = [&](Transition& transition) {
    if (transition.conversation.edi->is_unenveloped && !transition.conversation.has_ended())
      handle_enveloped(transition, edi_context, outbound_interchange);
  };
  return edi_context.context.commit_transition(request.id, apply_transition,
                                               {outbound_interchange.hashed_document.document.content});
}

}  // namespace waybill::engine
