#include "gateway/engine/state_machine/transition.hpp"

#include <fmt/core.h>

#include "gateway/engine/state_machine/transitions.hpp"
#include "gateway/model/edi_settings.hpp"
#include "gateway/model/field_names.hpp"

namespace waybill::engine {
namespace {

Fields make_conversation_fields(const Transition& transition) {
  const auto& conversation = transition.conversation;
  const bool is_inbound = conversation.role == Role::responder;
  Fields fields;
  fields.set_unless_empty(field::standard, conversation.standard);
  fields.set_unless_empty(field::subject, conversation.subject);
  fields.set_unless_empty(field::from,
                          is_inbound ? transition.get_partner_name() : transition.get_host_name());
  fields.set_unless_empty(field::to, is_inbound ? transition.get_host_name() : transition.get_partner_name());
  if (!conversation.operation.empty()) {
    fields.add(field::operation, conversation.operation);
    fields.add(field::operation_type, std::string(to_string(conversation.operation_type)));
  }
  fields.set_unless_empty(field::transaction, conversation.transaction_id);
  fields.add(field::conversation, conversation.id.text());
  fields.set_unless_empty(field::closure, is_inbound ? conversation.id.text() : conversation.closure);
  fields.set_unless_empty(field::correlation, conversation.correlation_id);
  if (is_inbound) fields.add(field::duplicate, conversation.is_duplicate ? "true" : "false");
  if (conversation.is_resend) fields.add(field::resend, "true");
  if (conversation.original_id) fields.add(field::resend_of, conversation.original_id->text());
  if (conversation.edi) {
    for (const auto& [name, value] : conversation.edi->fields) fields.add(name, value);
  }
  return fields;
}

std::string describe_conversation(const Transition& transition) {
  const auto& conversation = transition.conversation;
  const auto message_label = conversation.transaction_id.empty() ? "a message" : conversation.transaction_id;
  if (conversation.role == Role::between_processes) return message_label + " on " + conversation.subject;
  return fmt::format("{} {} {} by {}", message_label, conversation.role == Role::initiator ? "to" : "from",
                     conversation.partner.empty() ? "a stranger" : transition.get_partner_name(),
                     conversation.transport);
}

Fields make_status_fields(const Error& outcome) {
  return {{field::status_code, std::to_string(std::to_underlying(outcome.code))},
          {field::status_message, outcome.message}};
}

State get_final_state(Code outcome) {
  if (outcome == Code::ok) return State::completed;
  return outcome == Code::cancelled || outcome == Code::given_up ? State::cancelled : State::failed;
}

}  // namespace

std::string Transition::get_host_name() const {
  return trading == nullptr ? conversation.host : trading->host_names.get_name(conversation.host);
}

std::string Transition::get_partner_name() const {
  return trading == nullptr ? conversation.partner : trading->partner_names.get_name(conversation.partner);
}

void Transition::record_event(std::string kind, std::string detail) {
  conversation.updated_at = wall_time;
  effects.events.push_back({std::move(kind), std::move(detail), wall_time});
}

void Transition::record_events(const std::vector<Event>& events) {
  for (const auto& event : events) record_event(event.kind, event.detail);
}

Message& Transition::publish(Suffix suffix, const StoredDocument* document) {
  // Failures that belong to no standard are reported under the general one.
  const auto standard = conversation.standard.empty() ? any_document_standard : conversation.standard;
  Message message{.subject = policy.installation.subject(standard, suffix),
                  .fields = make_conversation_fields(*this)};
  if (document != nullptr) {
    message.fields.set_unless_empty(field::file_name, document->file_name);
    message.fields.set_unless_empty(field::content_type, document->content_type);
    message.payload = document->content;
  }
  return effects.messages.emplace_back(std::move(message));
}

Message& Transition::publish_status(Suffix suffix, const Error& outcome, const StoredDocument* document) {
  auto& message = publish(suffix, document);
  message.fields.set_all(make_status_fields(outcome));
  message.fields.add(field::details, describe_conversation(*this) + ": " + outcome.message);
  return message;
}

void Transition::publish_to_observers(Suffix suffix, const Fields& fields, const BlobRef& payload) {
  auto& message = publish(suffix);
  message.fields.set_all(fields);
  message.payload = payload;
  message.routing_mode = Message::RoutingMode::observers_only;
}

void Transition::publish_advisory(const std::string& advisory, Fields fields) {
  if (conversation.role != Role::between_processes) return;
  const auto subject = conversation.request->headers.get(field::advisory_subject);
  if (subject.empty()) return;
  fields.set_all(make_conversation_fields(*this));
  fields.add(field::advisory, advisory);
  effects.messages.push_back({.subject = subject, .fields = std::move(fields)});
}

void Transition::enqueue_job(JobKind kind) {
  effects.jobs.push_back({JobOperation::Action::add, kind, get_queue_name(conversation, kind), now});
}

void Transition::retry_job(JobKind kind, int attempt, Time due_at) {
  effects.jobs.push_back({JobOperation::Action::retry, kind, "", due_at, attempt});
}

void Transition::drop_job(JobKind kind) { effects.jobs.push_back({JobOperation::Action::drop, kind}); }

void Transition::publish_outcome(const Error& outcome) {
  auto& edi = conversation.edi;
  if (edi && std::exchange(edi->is_reported, true)) return;
  if (edi && edi->kind == EdiKind::batch) {
    // The batch's job propagates the outcome to its requests.
    edi->fields.set_all(make_status_fields(outcome));
    enqueue_job(JobKind::edi);
  } else if (conversation.role == Role::initiator) {
    publish_status(Suffix::initiator_response, outcome,
                   conversation.response ? &conversation.response->document : nullptr);
  } else if (conversation.response) {
    publish_status(Suffix::responder_ack, outcome);
  }
}

void Transition::end_conversation(const Error& outcome) {
  const bool is_batch = conversation.edi && conversation.edi->kind == EdiKind::batch;
  if (conversation.state == State::pending) drop_job(JobKind::send);
  if (conversation.state == State::pending && conversation.edi && !is_batch) drop_job(JobKind::edi);
  conversation.state = get_final_state(outcome.code);
  conversation.outcome = outcome;
  conversation.deadline.reset();
  record_event(std::string(to_string(conversation.state)),
               outcome.code == Code::ok
                   ? outcome.message
                   : fmt::format("{} {}", std::to_underlying(outcome.code), outcome.message));
  publish_outcome(outcome);
  publish_advisory(outcome.code == Code::ok ? "complete" : "failed", make_status_fields(outcome));
  // On a batch's first send, its requests publish their own ERROR messages.
  if (conversation.state == State::failed && (!is_batch || conversation.is_resend))
    publish_status(Suffix::error, outcome);
  if (conversation.edi) state_machine::publish_deferred_acks(*this);
}

// Synchronous requests and MDNs have separate queues, so that they cannot exhaust the connections for
// documents.
std::string get_queue_name(const Conversation& conversation, JobKind kind) {
  if (kind == JobKind::receipt) return conversation.partner + "/receipts";
  if (kind == JobKind::edi) {
    const auto& edi = *conversation.edi;
    if (!edi.is_batched) return fmt::format("{}/edi/{}", conversation.partner, to_string(edi.kind));
    // One queue for the requests that can share an interchange.
    return fmt::format("{}/edi/{}/{}/{}/{}", conversation.partner, conversation.host, conversation.standard,
                       edi.fields.get("interchangeVersion"),
                       conversation.standard == x12_standard ? edi.fields.get("groupVersion") : "");
  }
  return fmt::format("{}/send/{}/{}{}", conversation.partner, conversation.host, conversation.standard,
                     is_synchronous(conversation) ? "/sync" : "");
}

std::optional<AgreementName> parse_queue_agreement(std::string_view queue_name) {
  const auto parts = split(queue_name, '/');
  if (parts.size() < 4 || parts[1] != "send") return std::nullopt;
  return AgreementName{parts[2], parts[0], parts[3]};
}

bool is_synchronous_queue(std::string_view queue_name) {
  return parse_queue_agreement(queue_name) && queue_name.ends_with("/sync");
}

bool is_batching_queue(std::string_view queue_name) {
  const auto parts = split(queue_name, '/');
  return parts.size() > 3 && parts[1] == "edi";
}

bool is_synchronous(const Conversation& conversation) {
  return conversation.operation_type == OperationType::sync;
}

std::string describe_document(const StoredDocument& document) {
  return fmt::format("{}{}{} bytes", document.file_name, document.file_name.empty() ? "" : ", ",
                     document.content.size);
}

}  // namespace waybill::engine
