#include "gateway/engine/messaging/publisher.hpp"

#include <fmt/core.h>

#include "gateway/base/limits.hpp"
#include "gateway/engine/documents.hpp"
#include "gateway/engine/edi/edi.hpp"
#include "gateway/engine/partners/reprocessing.hpp"
#include "gateway/engine/state_machine/transitions.hpp"
#include "gateway/engine/trading_index.hpp"
#include "gateway/model/field_names.hpp"

namespace waybill::engine {
namespace {

// Reports every partner's queue as below its high watermark.
class UncongestedRoutingSnapshot final : public RoutingSnapshot {
 public:
  explicit UncongestedRoutingSnapshot(const RoutingSnapshot& actual) : actual_(actual) {}

  SubscriberCounts count_subscribers(std::string_view subject) const override {
    return actual_.count_subscribers(subject);
  }
  bool is_queue_congested(std::string_view /*lane*/) const override { return false; }

 private:
  const RoutingSnapshot& actual_;
};

// A new conversation, keyed by the publisher's transactionID within `scope`.
Result<Conversation> make_keyed_conversation(const Fields& fields, Role role, const std::string& scope) {
  Conversation conversation{.role = role,
                            .transaction_id = fields.get(field::transaction),
                            .closure = fields.get(field::closure),
                            .correlation_id = fields.get(field::correlation),
                            .created_at = get_wall_time()};
  auto& transaction_id = conversation.transaction_id;
  if (transaction_id.size() > limits::max_transaction_id_chars) {
    return fail(Code::too_large,
                fmt::format("the transactionID is longer than {} bytes", limits::max_transaction_id_chars));
  }
  if (transaction_id.empty()) transaction_id = conversation.id.text();
  conversation.key = fmt::format("{} {} {}", to_string(role), scope, transaction_id);
  return conversation;
}

// Stores and validates a document for a partner. Converts multipart/form-data and multipart/mixed to
// multipart/related.
Result<HashedDocument> store_outbound_document(Source& body, const Fields& fields,
                                               const ResolvedAgreement& resolved, const std::string& xsd,
                                               BlobStore& store) {
  auto content_type = fields.get(field::content_type);
  if (content_type.empty()) content_type = "application/octet-stream";
  auto hashed_document = WB_TRY(store_and_hash(body, content_type, fields.get(field::file_name), store));
  const auto parts = WB_TRY(split_and_validate(hashed_document.document, resolved, xsd, store));
  const auto type = to_lowercase(content_type);
  if (type.starts_with("multipart/form-data") || type.starts_with("multipart/mixed")) {
    auto related = WB_TRY(mime::join_attachments(parts, store));
    hashed_document = WB_TRY(store_and_hash(std::move(related)));
  }
  WB_TRY(compute_parts_digest(hashed_document, parts));
  return hashed_document;
}

}  // namespace

Result<std::optional<Duration>> Publisher::parse_time_limit(const Fields& fields) {
  const auto text = fields.get(field::time_limit);
  if (text.empty()) return std::nullopt;
  const auto time_limit = parse_duration(text);
  if (!time_limit) return fail(Code::bad_request, "timeLimit: " + time_limit.error().message);
  if (*time_limit == Duration::zero())
    return fail(Code::bad_request, "a timeLimit of zero would expire at once; leave it out for none");
  return *time_limit;
}

Result<const SendSettings*> Publisher::get_send_settings(const ResolvedAgreement& resolved) {
  if (resolved.agreement.send) return &*resolved.agreement.send;
  return fail(Code::configuration, fmt::format("the agreement between {} and {} has no send section",
                                               resolved.host.name, resolved.partner.name));
}

Result<PendingPublish> Publisher::submit(const std::string& subject, const Fields& fields,
                                         Source& body) const {
  return submit_message(subject, fields, body, std::nullopt);
}

Result<PendingPublish> Publisher::submit_message(const std::string& subject, const Fields& input_fields,
                                                 Source& body, std::optional<Id> rejected_id) const {
  WB_TRY(check_subject(subject));
  const auto fields = WB_TRY(field::normalise(input_fields));
  const auto& installation = context_.policy.installation;
  if (!installation.owns_subject(subject)) return submit_private(subject, fields, body);
  const auto address = installation.parse(subject);
  if (address && address->suffix == Suffix::initiator_request)
    return submit_request(address->standard, fields, body, rejected_id);
  if (address && address->suffix == Suffix::responder_response)
    return submit_response(address->standard, fields, body);
  return fail(Code::bad_request, fmt::format("the gateway takes nothing on {}; publish on {} or {}", subject,
                                             installation.subject("STANDARD", Suffix::initiator_request),
                                             installation.subject("STANDARD", Suffix::responder_response)));
}

Result<PublishResult> Publisher::publish(const std::string& subject, const Fields& fields,
                                         Source& body) const {
  return WB_TRY(submit(subject, fields, body))();
}

Result<PendingPublish> Publisher::submit_request(const std::string& standard, const Fields& fields,
                                                 Source& body, std::optional<Id> rejected_id) const {
  if (fields.get(field::to).empty())
    return fail(Code::bad_request, "INITIATOR.REQUEST needs toTp, the partner's name");
  const auto resolved = WB_TRY(context_.get_trading_index()->resolve_agreement(
      fields.get(field::from), fields.get(field::to), standard));
  const auto* send_settings = WB_TRY(get_send_settings(resolved));
  auto conversation = WB_TRY(make_keyed_conversation(
      fields, Role::initiator,
      fmt::format("{} {} {}", resolved.host.storage_name, resolved.partner.storage_name, standard)));
  if (rejected_id) mark_reprocessed(conversation, *rejected_id);
  conversation.standard = standard;
  conversation.host = resolved.host.storage_name;
  conversation.partner = resolved.partner.storage_name;
  conversation.transport = to_string(send_settings->transport);
  conversation.operation = fields.get(field::operation);
  if (conversation.operation.empty()) conversation.operation = default_operation;
  const auto* operation =
      WB_TRY(resolved.find_operation(resolved.agreement.edi ? default_operation : conversation.operation));
  conversation.operation_type = operation->type;
  conversation.reply_timeout = operation->timeout;
  if (const auto time_limit = WB_TRY(parse_time_limit(fields)))
    conversation.send_deadline = now() + *time_limit;
  const auto hashed_document =
      WB_TRY(store_outbound_document(body, fields, resolved, operation->request_schema, context_.blob_store));
  conversation.request = Leg{hashed_document.to_stored_document()};
  InitialTransition initial_transition = [fields](Transition& transition) {
    state_machine::handle_request_published(transition, fields);
  };
  if (resolved.agreement.edi)
    initial_transition =
        WB_TRY(begin_edi_request(context_, resolved, conversation, hashed_document.document.content, fields));
  return open_conversation(std::move(conversation), std::move(initial_transition),
                           {hashed_document.document.content});
}

Result<PendingPublish> Publisher::submit_response(const std::string& standard, const Fields& fields,
                                                  Source& body) const {
  const auto closure = fields.get(field::closure);
  if (closure.empty())
    return fail(Code::bad_request, "RESPONDER.RESPONSE needs the closure of its RESPONDER.REQUEST");
  const auto id = Id::parse(closure);
  if (!id) return fail(Code::not_found, "no RESPONDER.REQUEST has the closure " + quote(closure));
  const auto request = WB_TRY(context_.conversation_store.find(*id));
  // The caller's access was checked against the subject, and so against `standard` only.
  if (request.role == Role::responder && !request.standard.empty() && request.standard != standard) {
    return fail(
        Code::forbidden,
        fmt::format("a request of the standard {} is answered on {}", request.standard,
                    context_.policy.installation.subject(request.standard, Suffix::responder_response)));
  }
  const auto resolved = WB_TRY(context_.resolve_agreement(request));
  if (request.operation_type == OperationType::async) WB_TRY(get_send_settings(resolved));
  auto decline_reason =
      WB_TRY(parse_decline_reason(fields.get(field::status_code), fields.get(field::status_message)));
  const auto hashed_document = WB_TRY(store_outbound_document(
      body, fields, resolved, get_response_schema(request, resolved, decline_reason.has_value()),
      context_.blob_store));
  const Leg response{.document = hashed_document.to_stored_document(),
                     .decline_reason = std::move(decline_reason)};
  const auto is_repeat = std::make_shared<bool>();
  const auto transition_handler = [=](Transition& transition) {
    *is_repeat = state_machine::handle_response_published(transition, response, fields);
  };
  return [is_repeat, commit = context_.conversation_store.submit(
                         {*id,
                          context_.make_transition_function(transition_handler),
                          {hashed_document.document.content}})]() mutable -> Result<PublishResult> {
    const auto updated = WB_TRY(commit.get()).conversation;
    return PublishResult{updated.id, updated.transaction_id, *is_repeat};
  };
}

Result<PendingPublish> Publisher::submit_private(const std::string& subject, const Fields& fields,
                                                 Source& body) const {
  if (const auto advisory_subject = fields.get(field::advisory_subject); !advisory_subject.empty()) {
    WB_TRY(check_subject(advisory_subject));
    if (context_.policy.installation.owns_subject(advisory_subject))
      return fail(Code::bad_request, "advisorySubject must not be one of the gateway's own subjects");
  }
  const auto time_limit = WB_TRY(parse_time_limit(fields));
  auto conversation = WB_TRY(make_keyed_conversation(fields, Role::between_processes, subject));
  const auto hashed_document = WB_TRY(store_and_hash(body, fields.get(field::content_type),
                                                     fields.get(field::file_name), context_.blob_store));
  conversation.subject = subject;
  conversation.request = Leg{.document = hashed_document.to_stored_document(), .headers = fields};
  return open_conversation(std::move(conversation),
                           [time_limit](Transition& transition) {
                             state_machine::handle_message_published(transition, time_limit);
                           },
                           {hashed_document.document.content});
}

PendingPublish Publisher::open_conversation(Conversation conversation,
                                            std::function<void(Transition&)> transition_handler,
                                            std::vector<Blob> blobs) const {
  auto document = conversation.request->document;
  auto operation = conversation.operation;
  auto transition_function = context_.make_transition_function(std::move(transition_handler));
  if (watermark_mode_ == WatermarkMode::ignore) {
    transition_function = [inner = std::move(transition_function)](Conversation& opened,
                                                                   const RoutingSnapshot& actual) {
      return inner(opened, UncongestedRoutingSnapshot(actual));
    };
  }
  auto commit = context_.conversation_store.submit(
      {std::move(conversation), std::move(transition_function), std::move(blobs)});
  return [document = std::move(document), operation = std::move(operation),
          commit = std::move(commit)]() mutable -> Result<PublishResult> {
    const auto [stored, is_repeat] = WB_TRY(commit.get());
    if (is_repeat && (stored.request->document.get_content_digest() != document.get_content_digest() ||
                      stored.operation != operation)) {
      return fail(
          Code::conflict,
          fmt::format("the transactionID {} was used with other content, in conversation {}; use a new one",
                      quote(stored.transaction_id), stored.id.text()));
    }
    return PublishResult{stored.id, stored.transaction_id, is_repeat};
  };
}

Result<Conversation> Publisher::cancel(Id conversation) const {
  return context_.commit_transition(conversation, state_machine::cancel_conversation);
}

}  // namespace waybill::engine
