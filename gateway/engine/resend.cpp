#include <algorithm>

#include "gateway/engine/bridges/dead_letter.hpp"
#include "gateway/engine/edi/edi.hpp"
#include "gateway/engine/messaging/publisher.hpp"
#include "gateway/engine/partners/reprocessing.hpp"
#include "gateway/engine/state_machine/transitions.hpp"
#include "gateway/model/field_names.hpp"

// Publisher::resend(): sends an accepted document again, or reprocesses input that was rejected.
namespace waybill::engine {
namespace {

// Adds the event by which the filter `resent` finds `original_id`.
Status record_resend(const Context& context, Id original_id, const PublishResult& publish_result) {
  const Event link{"resent-as", publish_result.conversation.text()};
  if (publish_result.is_duplicate) {
    const auto events = WB_TRY(context.conversation_store.list_events(original_id));
    const auto is_link = [&](const Event& event) { return event.kind == link.kind; };
    if (std::ranges::any_of(events, is_link)) return {};
  }
  WB_TRY(context.commit_transition(
      original_id, [&](Transition& transition) { transition.record_event(link.kind, link.detail); }));
  return {};
}

Result<PublishResult> to_publish_result(const Result<CommitResult>& result) {
  const auto committed = WB_TRY(result);
  return PublishResult{committed.conversation.id, committed.conversation.transaction_id,
                       committed.already_existed};
}

// A failed check is a conflict with the conversation's state, not an error in the resend request.
Error to_resend_error(const Error& error) {
  if (error.retry || is_server_error(error)) return error;
  return {Code::conflict, "it is still rejected: " + error.message};
}

}  // namespace

Result<PublishResult> Publisher::resend(Id conversation, bool is_idempotent) const {
  const auto original = WB_TRY(context_.conversation_store.find(conversation));
  if (original.edi) return resend_edi(context_, original, is_idempotent);
  Result<PublishResult> publish_result;
  if (is_dead_letter(original) || is_rejected_inbound(original)) {
    publish_result =
        is_dead_letter(original)
            ? reprocess_bridge_message(original)
            : to_publish_result(reprocess_inbound(context_, inbound_service_, original, !is_idempotent));
    if (!publish_result) return std::unexpected(to_resend_error(publish_result.error()));
  } else {
    publish_result = resend_document(original, is_idempotent);
  }
  // The new conversation links to the original either way, so a failure here must not invite a second resend.
  if (publish_result) std::ignore = record_resend(context_, conversation, *publish_result);
  return publish_result;
}

Result<PublishResult> Publisher::resend_document(const Conversation& original, bool is_idempotent) const {
  auto resent = WB_TRY(state_machine::make_resend_conversation(original, get_wall_time()));
  if (is_idempotent) resent.key = "resend " + original.id.text();
  const auto document = WB_TRY(load_document(resent.request->document, context_.conversation_store));
  std::function<void(Transition&)> transition_handler;
  std::vector<Blob> blobs;
  if (resent.role == Role::between_processes) {
    const auto time_limit = WB_TRY(parse_time_limit(resent.request->headers));
    transition_handler = [time_limit](Transition& transition) {
      state_machine::handle_message_published(transition, time_limit);
    };
  } else if (resent.role == Role::initiator) {
    const auto resolved = WB_TRY(context_.resolve_agreement(resent));
    resent.transport = to_string(WB_TRY(get_send_settings(resolved))->transport);
    transition_handler = [](Transition& transition) {
      state_machine::handle_request_published(transition, {});
    };
  } else {
    const auto parts = WB_TRY(mime::split_attachments(document, context_.blob_store));
    const std::vector<Event> events{{"resent", "the document of " + original.id.text() + " again"}};
    transition_handler = [events, attachments = to_stored_parts(parts, blobs)](Transition& transition) {
      state_machine::handle_inbound_request(transition, attachments, events);
    };
  }
  return open_conversation(std::move(resent), std::move(transition_handler), std::move(blobs))();
}

// The message keeps its transactionID, so a copy that its publisher sends again is deduplicated.
Result<PublishResult> Publisher::reprocess_bridge_message(const Conversation& rejected) const {
  auto stored = WB_TRY(load_dead_letter(context_, rejected));
  if (!decode_bridge_message_)
    return fail(Code::conflict, "this node has no bridge " + quote(stored.bridge_name));
  auto message = WB_TRY(decode_bridge_message_(stored.bridge_name, stored.suffix,
                                               {std::move(stored.fields), std::move(stored.body)}));
  message.fields = WB_TRY(field::normalise(message.fields));
  // Either party may have been renamed since.
  const auto with_current_names = context_.resolve_names(rejected);
  message.fields.set_unless_empty(field::from, with_current_names.host);
  message.fields.set_unless_empty(field::to, with_current_names.partner);
  // As in any resend, the original time limit no longer applies.
  message.fields.erase(field::time_limit);
  const auto subject = context_.policy.installation.subject(stored.standard, stored.suffix);
  return WB_TRY(submit_message(subject, message.fields, *message.body.open(), rejected.id))();
}

}  // namespace waybill::engine
