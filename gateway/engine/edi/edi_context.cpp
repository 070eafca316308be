#include "gateway/engine/edi/edi_context.hpp"

#include <fmt/core.h>

#include "protocols/edifact/edifact.hpp"
#include "protocols/x12/x12.hpp"

namespace waybill::engine {

EdiContext::EdiContext(Context& engine_context, ResolvedAgreement resolved_agreement)
    : context(engine_context),
      route(std::move(resolved_agreement)),
      settings(*route.agreement.edi),
      syntax(get_edi_syntax(route.agreement)) {}

Result<EdiContext> EdiContext::create(Context& context, const Conversation& conversation) {
  auto route = context.resolve_agreement(conversation);
  // Transient, because an agreement that was removed by mistake can be restored while its messages wait.
  if (!route) return make_transient_error(Code::configuration, route.error().message);
  return EdiContext(context, std::move(*route));
}

std::string EdiContext::get_key_prefix() const {
  return fmt::format("{} {} {} ", route.host.storage_name, route.partner.storage_name, syntax.traits.name);
}

std::string EdiContext::make_acknowledgment_reference(const std::string& name) const {
  return get_key_prefix() + "acknowledgment " + name;
}

ControlNumberRequest EdiContext::make_control_number_request(std::int64_t interchange_count,
                                                             std::int64_t group_count) const {
  return {get_key_prefix(), interchange_count, group_count, settings.first_control_number};
}

Conversation EdiContext::make_conversation(Role role, EdiKind kind) const {
  Conversation new_conversation{.role = role,
                                .standard = route.agreement.standard,
                                .host = route.host.storage_name,
                                .partner = route.partner.storage_name,
                                .created_at = get_wall_time(),
                                .edi = EdiState{kind}};
  if (route.agreement.send) new_conversation.transport = to_string(route.agreement.send->transport);
  return new_conversation;
}

const edi::Syntax& get_edi_syntax(std::string_view standard) {
  return standard == x12_standard ? x12::get_syntax() : edifact::get_syntax();
}

const edi::Syntax& get_edi_syntax(const Agreement& agreement) { return get_edi_syntax(agreement.standard); }

const EdiIdentity& get_edi_identity(const Party& party, const Agreement& agreement) {
  return agreement.standard == x12_standard ? *party.x12 : *party.edifact;
}

std::string get_edi_content_type(const edi::Syntax& syntax) {
  return &syntax == &x12::get_syntax() ? "application/edi-x12" : "application/edifact";
}

void check_parties(edi::EnvelopeTree& envelope_tree, const Agreement& agreement, const Party& from,
                   const Party& to) {
  const std::string tag(get_edi_syntax(agreement).traits.interchange.open);
  for (auto& interchange : envelope_tree.interchanges) {
    const auto check_identity = [&](const EdiIdentity& actual_identity, const Party& party,
                                    edi::SyntaxErrorCode error_code, std::string_view role) {
      const auto& expected_identity = get_edi_identity(party, agreement);
      if (actual_identity.id == expected_identity.id &&
          (expected_identity.qualifier.empty() || actual_identity.qualifier == expected_identity.qualifier))
        return;
      interchange.errors.push_back(
          {.error_code = error_code,
           .tag = tag,
           .message = fmt::format("the {} of interchange {} is {}, and the id of {} is {}", role,
                                  escape_unprintable(interchange.control_number),
                                  edi::format_identity(actual_identity), party.name,
                                  edi::format_identity(expected_identity)),
           .offset = interchange.offset});
    };
    check_identity(interchange.sender, from, edi::SyntaxErrorCode::unknown_sender, "sender");
    check_identity(interchange.receiver, to, edi::SyntaxErrorCode::unknown_receiver, "receiver");
  }
}

std::string summarize_syntax_errors(const edi::SyntaxErrors& syntax_errors) {
  return syntax_errors.front().to_string() +
         (syntax_errors.size() > 1 ? fmt::format("; and {} more", syntax_errors.size() - 1) : "");
}

std::string format_interchange_name(std::string_view control) {
  return "interchange " + escape_unprintable(edi::normalize_control_number(control));
}

std::string format_group_name(std::string_view code, std::string_view control) {
  return escape_unprintable(fmt::format("group {} {}", code, edi::normalize_control_number(control)));
}

std::map<const edi::Group*, std::string> get_ack_names(const edi::Syntax& syntax,
                                                       std::span<const edi::TransactionSetRef> sets) {
  std::map<const edi::Group*, std::string> names;
  std::map<std::string, int> occurrences;
  const bool by_group = syntax.traits.requires_groups;
  const edi::TransactionSetRef* previous = nullptr;
  std::string name;
  for (const auto& set_ref : sets) {
    if (previous != nullptr && &previous->group == &set_ref.group) continue;
    if (by_group || previous == nullptr || &previous->interchange != &set_ref.interchange) {
      name = by_group ? format_group_name(set_ref.group.functional_id, set_ref.group.control_number)
                      : format_interchange_name(set_ref.interchange.control_number);
      if (const int occurrence = ++occurrences[name]; occurrence > 1)
        name += fmt::format(" ({})", occurrence);
    }
    names.emplace(&set_ref.group, name);
    previous = &set_ref;
  }
  return names;
}

std::vector<edi::TransactionSetRef> list_transaction_sets(const edi::Syntax& syntax, const Blob& file,
                                                          const edi::Interchange& interchange) {
  std::vector<edi::TransactionSetRef> sets;
  for (const auto& group : interchange.groups) {
    for (const auto& set : group.sets) sets.push_back({syntax, file, interchange, group, set});
  }
  return sets;
}

bool is_valid_set(const edi::TransactionSetRef& set_ref) {
  return set_ref.group.errors.empty() && set_ref.set.errors.empty();
}

Fields make_edi_fields(const edi::TransactionSetRef& set_ref) {
  Fields fields{{"documentType", escape_unprintable(set_ref.set.type)},
                {"interchangeVersion", escape_unprintable(set_ref.interchange.version)},
                {"groupVersion", escape_unprintable(set_ref.get_version())},
                {"interchangeControlNumber", escape_unprintable(set_ref.interchange.control_number)},
                {"controlNumber", escape_unprintable(set_ref.set.control_number)},
                {"test", set_ref.interchange.is_test ? "true" : "false"}};
  fields.set_unless_empty("groupControlNumber", escape_unprintable(set_ref.group.control_number));
  return fields;
}

std::string format_edi_operation(const Fields& fields) {
  return fmt::format("{}/{}/{}", fields.get("interchangeVersion"), fields.get("groupVersion"),
                     fields.get("documentType"));
}

void add_business_keys(Transition& transition, const std::vector<BusinessKey>& keys) {
  constexpr std::ptrdiff_t max_displayed_keys = 20;
  transition.effects.keys = keys;
  transition.conversation.keys.assign(keys.begin(),
                                      keys.begin() + std::min(max_displayed_keys, std::ssize(keys)));
}

ChildConversation make_child_conversation(const Transition& transition, Conversation conversation,
                                          const InitialTransition& initial_transition) {
  Transition child_transition{conversation,   transition.routing,   transition.policy,
                              transition.now, transition.wall_time, transition.trading};
  initial_transition(child_transition);
  return {std::move(conversation), std::move(child_transition.effects)};
}

void PendingCommits::submit(Id conversation, std::function<void(Transition&)> apply_transition,
                            std::vector<Blob> blobs) {
  pending_.push_back(context_.conversation_store.submit(
      {conversation, context_.make_transition_function(std::move(apply_transition)), std::move(blobs)}));
}

Result<std::vector<Conversation>> PendingCommits::wait_all() {
  Result<std::vector<Conversation>> conversations;
  for (auto& commit : std::exchange(pending_, {})) {
    auto committed = commit.get();
    if (conversations && committed) conversations->push_back(std::move(committed->conversation));
    if (conversations && !committed) conversations = std::unexpected(committed.error());
  }
  return conversations;
}

}  // namespace waybill::engine
