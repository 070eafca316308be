#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "gateway/base/limits.hpp"
#include "gateway/engine/edi/edi_context.hpp"
#include "protocols/edi/detection.hpp"

namespace waybill::engine {
namespace {

bool is_small_edi_file(const Conversation& file) {
  return file.request->document.content.size <= limits::max_inline_blob_bytes;
}

}  // namespace

Result<ResolvedAgreement> select_agreement_by_content(const InboundMessage& inbound_message) {
  const auto& initial_route = *inbound_message.origin.route;
  std::optional<ResolvedAgreement> non_edi_route;
  for (const auto& route : initial_route.trading_index->list_agreements(initial_route.partner)) {
    if (&route.host != &initial_route.host ||
        route.find_receive_settings(inbound_message.origin.transport) == nullptr)
      continue;
    if (!route.agreement.edi) {
      non_edi_route.emplace(route);
    } else if (inbound_message.in_reply_to.empty()) {
      const auto source = inbound_message.hashed_document.document.content.open();
      if (WB_TRY(edi::starts_interchange(*source, get_edi_syntax(route.agreement)))) return route;
    }
  }
  return non_edi_route.value_or(initial_route);
}

Result<InitialTransition> begin_edi_file(const ResolvedAgreement& route, Conversation& conversation,
                                         const Blob& content, const std::vector<Event>& events) {
  auto envelope_tree = WB_TRY(edi::parse_envelopes(*content.open(), get_edi_syntax(route.agreement)));
  check_parties(envelope_tree, route.agreement, route.partner, route.host);
  const bool sends_acks = route.agreement.send && route.agreement.edi->ack_mode != AckMode::none;
  const auto can_acknowledge = [&](const edi::Interchange& interchange) {
    return sends_acks || interchange.errors.empty();
  };
  if (std::ranges::none_of(envelope_tree.interchanges, can_acknowledge))
    return fail(Code::edi_envelope, summarize_syntax_errors(envelope_tree.collect_errors()));
  conversation.operation.clear();
  conversation.edi = EdiState{EdiKind::file};
  // A small file is split inline; its job is only a fallback in case this node stops.
  const Duration job_delay =
      std::chrono::seconds(is_small_edi_file(conversation) && !conversation.original_id ? 5 : 0);
  return [events, job_delay](Transition& transition) {
    state_machine::handle_inbound_edi_file(transition, events, transition.now + job_delay);
  };
}

void split_if_small(Context& context, const Conversation& file) {
  if (!is_small_edi_file(file)) return;
  const auto edi_context = EdiContext::create(context, file);
  const auto split_status = edi_context ? split_file(*edi_context, file, [] { return false; })
                                        : std::unexpected(edi_context.error());
  if (!split_status)
    spdlog::warn("conversation={} is split later: {}", file.id.text(), split_status.error().message);
}

}  // namespace waybill::engine
