#include "gateway/engine/partners/inbound_service.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "gateway/base/limits.hpp"
#include "gateway/engine/bridges/dead_letter.hpp"
#include "gateway/engine/edi/edi.hpp"
#include "gateway/engine/http_status.hpp"
#include "gateway/engine/partners/reprocessing.hpp"
#include "gateway/engine/state_machine/transitions.hpp"
#include "protocols/cms/digest.hpp"

namespace waybill::engine {
namespace {

Conversation make_inbound_conversation(const MessageSource& origin) {
  Conversation conversation{
      .role = Role::responder,
      .transport = std::string(to_string(origin.transport)),
      .transaction_id = escape_unprintable(origin.transaction_id.substr(0, limits::max_transaction_id_chars)),
      .created_at = get_wall_time()};
  if (origin.route != nullptr) {
    conversation.standard = origin.route->agreement.standard;
    conversation.host = origin.route->host.storage_name;
    conversation.partner = origin.route->partner.storage_name;
  }
  return conversation;
}

Leg make_inbound_leg(const InboundMessage& inbound_message, const HashedDocument& hashed_document) {
  auto leg = inbound_message.leg;
  leg.document = hashed_document.to_stored_document();
  return leg;
}

std::vector<Blob> collect_inbound_blobs(const InboundMessage& inbound_message) {
  auto blobs = inbound_message.blobs;
  blobs.push_back(inbound_message.hashed_document.document.content);
  return blobs;
}

Status validate_inbound_id(const std::string& id) {
  if (id.size() <= limits::max_transaction_id_chars && is_printable(id)) return {};
  return fail(Code::bad_request, fmt::format("the id {} is not printable text of at most {} bytes", quote(id),
                                             limits::max_transaction_id_chars));
}

Result<ResolvedAgreement> resolve_inbound_agreement(const InboundMessage& inbound_message) {
  const auto& route = *inbound_message.origin.route;
  return route.trading_index->has_several_agreements(route.partner)
             ? select_agreement_by_content(inbound_message)
             : route;
}

// The transport could not know which of the pair's agreements applies, so its requirements are checked here.
Status check_protection(const InboundMessage& inbound_message, const ResolvedAgreement& route) {
  const auto* receive_settings = route.find_receive_settings(inbound_message.origin.transport);
  const auto& initial_agreement = inbound_message.origin.route->agreement;
  if (receive_settings == nullptr || (!inbound_message.protection && &route.agreement == &initial_agreement))
    return {};
  const auto actual_protection = inbound_message.protection.value_or(
      get_min_agreement_requirements(initial_agreement, inbound_message.origin.transport));
  const bool lacks_signature = receive_settings->required_security.signature && !actual_protection.signature;
  if (!lacks_signature && (!receive_settings->required_security.encryption || actual_protection.encryption))
    return {};
  return fail(Code::insufficient_security, fmt::format("it is not {}, as the {} agreement with {} requires",
                                                       lacks_signature ? "signed" : "encrypted",
                                                       route.agreement.standard, route.partner.name));
}

// With `standard`, the key of a message whose id the partner has also used under another standard.
std::string format_conversation_key(const Conversation& conversation, const std::string& message_key,
                                    const std::string& standard = "") {
  return fmt::format("responder {} {} {}{}{} {}", conversation.host, conversation.partner,
                     conversation.transport, standard.empty() ? "" : "/", standard, message_key);
}

bool has_same_content(const Conversation& first, const Conversation& second) {
  return first.request->document.get_content_digest() == second.request->document.get_content_digest();
}

// A sender's resend has a new message id, but keeps the transactionID and the content.
Result<std::optional<Conversation>> find_accepted_since_rejection(const Conversation& reprocessed,
                                                                  ConversationStore& conversation_store) {
  const auto candidates = WB_TRY(conversation_store.list({.partner = reprocessed.partner,
                                                          .host = reprocessed.host,
                                                          .transaction_id = reprocessed.transaction_id,
                                                          .role = Role::responder,
                                                          .standard = reprocessed.standard}));
  for (const auto& candidate : candidates) {
    const bool is_accepted = !candidate.rejection && !candidate.key.empty() && candidate.request;
    if (is_accepted && candidate.id > *reprocessed.original_id && has_same_content(candidate, reprocessed))
      return candidate;
  }
  return std::nullopt;
}

// A transactionID is shared by other standards, by resends, and by requests that a bridge rejected.
Result<Conversation> find_request(const InboundMessage& reply, const ResolvedAgreement& route,
                                  ConversationStore& conversation_store) {
  auto requests = WB_TRY(conversation_store.list({.partner = route.partner.storage_name,
                                                  .host = route.host.storage_name,
                                                  .transaction_id = reply.in_reply_to,
                                                  .role = Role::initiator,
                                                  .standard = route.agreement.standard}));
  std::erase_if(requests, is_dead_letter);
  if (requests.empty())
    return fail(Code::not_found,
                "it replies to " + quote(reply.in_reply_to) + ", and no such request was sent");
  const auto replied_request = std::ranges::find_if(requests, [&](const Conversation& request) {
    return request.response && request.response->message_id == reply.leg.message_id;
  });
  if (replied_request != requests.end()) return *replied_request;
  const auto open_request = std::ranges::find_if_not(requests, &Conversation::has_ended);
  return open_request == requests.end() ? requests.front() : *open_request;
}

}  // namespace

bool InboundMessage::is_synchronous_request() const {
  const auto route = resolve_inbound_agreement(*this).value_or(*origin.route);
  const auto found = route.find_operation(operation);
  return in_reply_to.empty() && found && (*found)->type == OperationType::sync;
}

Result<CommitResult> InboundService::accept(const InboundMessage& inbound_message) const {
  WB_TRY(validate_inbound_id(inbound_message.key));
  WB_TRY(validate_inbound_id(inbound_message.origin.transaction_id));
  const auto route = WB_TRY(resolve_inbound_agreement(inbound_message));
  WB_TRY(check_protection(inbound_message, route));
  if (inbound_message.origin.transport == Transport::email && inbound_message.is_synchronous_request())
    return fail(Code::unknown_operation, "a synchronous operation cannot come by mail");
  const bool is_request = inbound_message.in_reply_to.empty() || route.agreement.edi;
  auto committed =
      WB_TRY(is_request ? accept_request(inbound_message, route) : accept_reply(inbound_message, route));
  spdlog::info("conversation={} from={} {} by {}: {} bytes", committed.conversation.id.text(),
               route.partner.name, committed.already_existed ? "repeated" : "received",
               to_string(inbound_message.origin.transport),
               inbound_message.hashed_document.document.content.size());
  return committed;
}

Result<CommitResult> InboundService::accept_request(const InboundMessage& inbound_message,
                                                    const ResolvedAgreement& route) const {
  const auto* operation =
      WB_TRY(route.find_operation(route.agreement.edi ? default_operation : inbound_message.operation));
  const auto parts = WB_TRY(split_and_validate(inbound_message.hashed_document.document, route,
                                               operation->request_schema, context_.blob_store));
  auto hashed_document = inbound_message.hashed_document;
  WB_TRY(compute_parts_digest(hashed_document, parts));

  auto conversation = make_inbound_conversation(inbound_message.origin);
  conversation.standard = route.agreement.standard;
  conversation.key = format_conversation_key(conversation, inbound_message.key);
  conversation.replay_key = inbound_message.replay_key;
  conversation.operation = inbound_message.operation;
  conversation.operation_type = operation->type;
  conversation.reply_timeout = operation->timeout;
  conversation.is_resend = inbound_message.is_resend;
  conversation.request = make_inbound_leg(inbound_message, hashed_document);
  if (const auto& rejected_id = inbound_message.origin.resend_of) {
    mark_reprocessed(conversation, *rejected_id);
    if (auto existing = WB_TRY(find_accepted_since_rejection(conversation, context_.conversation_store)))
      return CommitResult{std::move(*existing), true};
  }
  auto blobs = collect_inbound_blobs(inbound_message);
  const auto attachments = to_stored_parts(parts, blobs);
  InitialTransition initial_transition = [&](Transition& transition) {
    state_machine::handle_inbound_request(transition, attachments, inbound_message.origin.events);
  };
  if (route.agreement.edi)
    initial_transition = WB_TRY(
        begin_edi_file(route, conversation, hashed_document.document.content, inbound_message.origin.events));
  const auto transition_function = context_.make_transition_function(std::move(initial_transition));
  const auto commit_conversation = [&] {
    return context_.conversation_store.commit(
        {conversation, transition_function, blobs, route.agreement.duplicate_window});
  };
  auto committed = WB_TRY(commit_conversation());
  const auto& stored = committed.conversation;
  const auto is_id_conflict = [&] {
    return committed.already_existed && stored.key == conversation.key &&
           !has_same_content(stored, conversation);
  };
  if (is_id_conflict() && stored.standard != conversation.standard) {
    conversation.key = format_conversation_key(conversation, inbound_message.key, conversation.standard);
    committed = WB_TRY(commit_conversation());
  }
  if (is_id_conflict()) {
    return fail(Code::conflict,
                fmt::format("the id {} was used before for other content; send this under a new one",
                            quote(inbound_message.key)));
  }
  if (committed.already_existed &&
      (stored.partner != conversation.partner || stored.host != conversation.host))
    return fail(Code::conflict, "the same envelope was received before, with another sender or recipient");
  if (committed.already_existed)
    return inbound_message.origin.resend_of ? committed : record_duplicate(inbound_message, stored);
  if (route.agreement.edi) split_if_small(context_, stored);
  return committed;
}

Result<CommitResult> InboundService::record_duplicate(const InboundMessage& inbound_message,
                                                      const Conversation& existing) const {
  const auto& duplicate_leg = inbound_message.leg;
  // A reprocessed message has had only a negative MDN, so it adopts the positive MDN of its duplicate.
  const bool adopts_mdn = existing.is_reprocessed && !existing.request->mdn && duplicate_leg.mdn &&
                          existing.request->message_id == duplicate_leg.message_id &&
                          existing.request->mic == duplicate_leg.mic;
  std::vector<Blob> blobs;
  for (const auto& blob : inbound_message.blobs) {
    if (adopts_mdn && blob.get_ref() == duplicate_leg.mdn->body) blobs.push_back(blob);
  }
  const auto apply_transition = [&](Transition& transition) {
    if (adopts_mdn) {
      transition.conversation.request->mdn = duplicate_leg.mdn;
      transition.conversation.request->mdn_url = duplicate_leg.mdn_url;
    }
    const bool is_replay =
        existing.request->message_id != duplicate_leg.message_id && !inbound_message.replay_key.empty();
    state_machine::handle_repeated_request(transition,
                                           is_replay ? "it came again under the Message-ID " +
                                                           quote(duplicate_leg.message_id) +
                                                           "; it is not delivered twice"
                                                     : "the partner sent it again; it is not delivered twice",
                                           !duplicate_leg.mdn_url.empty());
  };
  auto updated = WB_TRY(context_.commit_transition(existing.id, apply_transition, std::move(blobs)));
  return CommitResult{std::move(updated), true};
}

Result<CommitResult> InboundService::accept_reply(const InboundMessage& inbound_message,
                                                  const ResolvedAgreement& route) const {
  const auto request = WB_TRY(find_request(inbound_message, route, context_.conversation_store));
  const auto reply = WB_TRY(validate_reply(request, route, inbound_message.hashed_document,
                                           inbound_message.leg, context_.blob_store));
  const auto apply_transition = [&](Transition& transition) {
    state_machine::handle_inbound_reply(transition, reply, inbound_message.origin.events);
  };
  auto committed = WB_TRY(
      context_.conversation_store.commit({request.id, context_.make_transition_function(apply_transition),
                                          collect_inbound_blobs(inbound_message)}));
  committed.already_existed = request.response.has_value();
  return committed;
}

// The document is stored, so that an administrator can inspect it and revalidate it with a resend.
Status InboundService::reject(const InboundMessage& inbound_message, const Error& error) const {
  auto conversation = make_inbound_conversation(inbound_message.origin);
  conversation.standard =
      resolve_inbound_agreement(inbound_message).value_or(*inbound_message.origin.route).agreement.standard;
  conversation.operation = escape_unprintable(inbound_message.operation.substr(0, limits::max_subject_chars));
  conversation.request = make_inbound_leg(inbound_message, inbound_message.hashed_document);
  conversation.rejection = make_rejection(inbound_message);
  return commit_rejection(std::move(conversation), inbound_message.origin, error,
                          collect_inbound_blobs(inbound_message));
}

Status InboundService::store_rejected(const RejectedMessage& message, const Error& error) const {
  auto conversation = make_inbound_conversation(message.origin);
  if (message.origin.route == nullptr) conversation.partner = message.partner;
  if (!message.key.empty())
    conversation.key = "rejected " + to_hex(cms::compute_digest(Digest::sha256, message.key));
  conversation.request = Leg{.document = message.hashed_document.to_stored_document(),
                             .headers = without_credentials(message.headers)};
  conversation.rejection = Rejection{message.format, message.attributes};
  return commit_rejection(std::move(conversation), message.origin, error,
                          {message.hashed_document.document.content});
}

// The message is rejected whether or not the audit record commits.
void InboundService::reject_unauthenticated(const MessageSource& origin, const Error& error) {
  if (try_acquire_audit_token(origin))
    std::ignore = commit_rejection(make_inbound_conversation(origin), origin, error, {});
}

void InboundService::store_unauthenticated(const RejectedMessage& message, const Error& error) {
  const auto& origin = message.origin;
  if (!try_acquire_audit_token(origin)) return;
  const auto size_kib = static_cast<int>(message.hashed_document.document.content.size() / limits::kib) + 1;
  if (stored_rejection_limiter_.try_acquire("", size_kib) && store_rejected(message, error)) return;
  std::ignore = commit_rejection(make_inbound_conversation(origin), origin, error, {});
}

bool InboundService::try_acquire_audit_token(const MessageSource& origin) {
  return partner_rejection_limiter_.try_acquire(origin.route == nullptr ? "" : origin.route->partner.name) &&
         global_rejection_limiter_.try_acquire();
}

Status InboundService::commit_rejection(Conversation conversation, const MessageSource& origin,
                                        const Error& error, std::vector<Blob> blobs) const {
  spdlog::warn("conversation={} from={} refused: {}", conversation.id.text(),
               origin.route == nullptr ? "-" : origin.route->partner.name, error.message);
  const auto transition_function = context_.make_transition_function([&](Transition& transition) {
    state_machine::handle_inbound_rejection(transition, error, origin.events);
  });
  WB_TRY(
      context_.conversation_store.commit({std::move(conversation), transition_function, std::move(blobs)}));
  return {};
}

void InboundService::await_response(
    Id id, const std::shared_ptr<ResponseWriter>& response_writer,
    std::function<Result<HttpResponse>(const Conversation&)> render_response) const {
  const auto on_conversation_update =
      [&context = context_, response_writer,
       render_response = std::move(render_response)](const Result<Conversation>& conversation) {
        if (!conversation)
          return response_writer->respond(make_internal_error_response(conversation.error()));
        if (conversation->has_ended() && conversation->state != State::completed) {
          auto response = make_text_response(504, "the request was taken, but it was not answered in time");
          response.headers.add(status_header, std::to_string(std::to_underlying(Code::no_reply_in_time)));
          return response_writer->respond(std::move(response));
        }
        if (!conversation->response)
          return response_writer->respond(
              make_text_response(503, "the gateway is stopping; send the same request again"));
        auto response = render_response(*conversation);
        if (!response) return response_writer->respond(make_internal_error_response(response.error()));
        // If this commit fails, the deadline ends the conversation.
        const auto record_write_result = [&context, id = conversation->id](bool was_delivered) {
          std::ignore = context.conversation_store.submit(
              {id, context.make_transition_function([was_delivered](Transition& transition) {
                 state_machine::handle_response_written(transition, was_delivered);
               })});
        };
        if (response_writer->is_disconnected()) {
          response_writer->respond({503});
          return record_write_result(false);
        }
        response_writer->respond(std::move(*response), record_write_result);
      };
  conversation_watcher_.add(
      id, {[](const Conversation& conversation) { return conversation.response || conversation.has_ended(); },
           Time::max(), on_conversation_update});
}

Fields without_credentials(Fields headers) {
  for (const auto* name : {"Authorization", "Proxy-Authorization", "Cookie", "Set-Cookie"})
    headers.erase(name);
  return headers;
}

bool is_server_error(const Error& error) { return to_http_status(error) >= 500; }

HttpResponse make_internal_error_response(const Error& error) {
  static RateLimiter log_limiter(limits::server_error_log_rate);
  if (log_limiter.try_acquire()) spdlog::error("a partner was asked to send again: {}", error.message);
  const std::string component_suffix = error.code == Code::unavailable ? "'s database"
                                       : error.code == Code::storage   ? "'s storage"
                                                                       : "";
  return make_text_response(
      503, "the gateway" + component_suffix + " is not available; send the same message again later");
}

}  // namespace waybill::engine
