#include <fmt/core.h>

#include <algorithm>

#include "gateway/base/limits.hpp"
#include "gateway/engine/mail/bounces.hpp"
#include "gateway/engine/mail/mail.hpp"
#include "gateway/engine/partners/reprocessing.hpp"
#include "gateway/engine/partners/smime_packaging.hpp"
#include "gateway/model/field_names.hpp"
#include "protocols/cms/digest.hpp"
#include "protocols/mail/attachments.hpp"
#include "protocols/mail/extraction.hpp"
#include "protocols/mail/headers.hpp"
#include "protocols/mime/encoded_words.hpp"
#include "protocols/mime/headers.hpp"

namespace waybill::engine {
namespace {

// The attributes of RejectedFormat::mail.
constexpr const char* mailbox_attribute = "mailbox";
constexpr const char* mail_id_attribute = "id";

struct MailLocation {
  // The poller's name of the mailbox, and the entries of `receive` that poll it.
  const std::string& mailbox;
  const std::vector<PollTarget>& poll_targets;
  const std::string& id;
};

struct MailResult {
  MailOutcome outcome = MailOutcome::accepted;
  // Set for MailOutcome::accepted.
  CommitResult committed;
};

// Processes one inbound mail. Any failure other than a server error rejects the mail.
class InboundMailHandler {
 public:
  InboundMailHandler(Context& context, const InboundService& inbound_service, const MailLocation& location,
                     BlobStore& unverified_store)
      : context_(context),
        inbound_service_(inbound_service),
        location_(location),
        unverified_store_(unverified_store) {}

  Result<MailOutcome> handle_mail(const Blob& mail) {
    const auto result = process_mail(mail);
    if (result) return result->outcome;
    const auto& error = result.error();
    if (is_server_error(error)) return std::unexpected(error);
    const auto hashed_document = WB_TRY(store_and_hash({mail, "message/rfc822", ""}));
    WB_TRY(inbound_service_.store_rejected(
        {.origin = origin_,
         .format = RejectedFormat::mail,
         .key = location_.mailbox + location_.id + hashed_document.sha256,
         .hashed_document = hashed_document,
         .attributes = {{mailbox_attribute, location_.mailbox}, {mail_id_attribute, location_.id}}},
        {error.code, "a mail was set aside: " + error.message}));
    return MailOutcome::rejected;
  }

  Result<CommitResult> reprocess_rejected(const Blob& mail, Id rejected_id) {
    origin_.resend_of = rejected_id;
    origin_.events = {make_reprocessing_event(rejected_id)};
    auto result = WB_TRY(process_mail(mail));
    if (result.outcome == MailOutcome::accepted) return std::move(result.committed);
    return fail(Code::conflict, "it reports on a document that is still being sent");
  }

 private:
  Result<MailResult> process_mail(const Blob& mail) {
    mime::Reader reader(mail.open());
    const auto header_block = WB_TRY(mime::peek_header_block(reader));
    headers_ = header_block.fields;
    if (!headers_.find("Content-Type")) headers_.add("Content-Type", "text/plain");
    body_ = mail.slice(header_block.size, mail.size() - header_block.size);
    message_id_ = escape_unprintable(headers_.get("Message-ID"));
    origin_.transaction_id = as2::strip_angle_brackets(message_id_);
    origin_.events.push_back(
        {"received", fmt::format("by mail from {}, subject {}, as {} in {}", quote(headers_.get("From")),
                                 quote(mime::decode_words(headers_.get("Subject"))), quote(location_.id),
                                 location_.mailbox)});
    WB_TRY(header_block.check_complete());

    const auto body_prefix =
        WB_TRY(body_.slice(0, std::min<std::uint64_t>(body_.size(), limits::max_inline_blob_bytes))
                   .read(limits::max_inline_blob_bytes));
    if (const auto bounce = mail::read_bounce(headers_, body_prefix)) return accept_bounce(*bounce);
    const auto requirements = WB_TRY(resolve_sender());
    mdn_request_ = WB_TRY(as2::parse_mdn_request(headers_));
    const auto message =
        unpackage_message(headers_, *body_.open(), *origin_.route, requirements,
                          mdn_request_ ? mdn_request_->digest : Digest::sha256, unverified_store_);
    if (message && as2::is_mdn(*message)) return accept_mdn(*message);
    if (mail::is_automatic_reply(headers_) && (message || !is_server_error(message.error())))
      return fail(Code::mail, "it is an automatic reply, not a document");
    return accept_document(WB_TRY(message));
  }

  // The From header only selects whose certificates to try. Returns the requirements common to all of the
  // pair's agreements.
  Result<SecurityRequirements> resolve_sender() {
    const auto from = mime::parse_addresses(headers_.get("From"));
    const auto to = mime::parse_addresses(headers_.get("To") + ", " + headers_.get("Cc"));
    const auto is_addressed_to_host = [&](const ResolvedAgreement& route) {
      return std::ranges::count(to, to_lowercase(route.host.email)) > 0;
    };
    for (const auto& [route, receive_settings] : location_.poll_targets) {
      if (from.size() != 1 || !iequals(from.front(), route.partner.email)) continue;
      if (origin_.route == nullptr || (is_addressed_to_host(route) && !is_addressed_to_host(*origin_.route)))
        origin_.route = &route;
    }
    if (origin_.route == nullptr)
      return fail(Code::unknown_partner,
                  quote(headers_.get("From")) + " is not a partner who may write to this mailbox");
    SecurityRequirements min_requirements;
    for (const auto& [route, receive_settings] : location_.poll_targets) {
      if (&route.partner != &origin_.route->partner || &route.host != &origin_.route->host) continue;
      min_requirements = {min_requirements.signature && receive_settings.required_security.signature,
                          min_requirements.encryption && receive_settings.required_security.encryption};
    }
    return min_requirements;
  }

  // Finds the conversation whose document was mailed with `message_id`.
  Result<std::optional<Conversation>> find_mailed_conversation(std::string_view message_id) const {
    const auto id = parse_conversation_id_from_message_id(message_id);
    if (!id) return std::nullopt;
    auto found = WB_TRY(context_.conversation_store.find_all({*id}));
    if (found.empty() || !found.front().get_outbound_leg() ||
        !found.front().get_outbound_leg()->headers.find("To"))
      return std::nullopt;
    const auto* route = origin_.route;
    if (route != nullptr && (found.front().partner != route->partner.storage_name ||
                             found.front().host != route->host.storage_name))
      return std::nullopt;
    return std::move(found.front());
  }

  Result<MailResult> accept_bounce(const mail::Bounce& bounce) const {
    for (const auto& message_id : bounce.message_ids) {
      const auto conversation = WB_TRY(find_mailed_conversation(message_id));
      if (!conversation) continue;
      // The successful send attempt that the bounce refers to is not committed yet.
      if (conversation->state == State::pending) return MailResult{MailOutcome::deferred};
      auto updated = WB_TRY(context_.commit_transition(conversation->id, [&](Transition& transition) {
        state_machine::handle_bounce(transition, bounce);
      }));
      if (bounce.outcome != mail::Bounce::Outcome::unknown)
        return MailResult{.committed = {std::move(updated)}};
      return fail(Code::mail,
                  fmt::format("it is a report on conversation {} without a delivery status; read it "
                              "to learn whether the document arrived: {}",
                              updated.id.text(), bounce.reason));
    }
    return fail(Code::bounced, "it is a delivery report on no document of ours: " + bounce.reason);
  }

  Result<MailResult> accept_mdn(const smime::UnpackedMessage& message) const {
    const auto mdn = WB_TRY(as2::parse_mdn(message));
    const auto conversation = WB_TRY(find_mailed_conversation(mdn.original_message_id));
    if (!conversation) {
      return fail(Code::receipt_mismatch, "it is a receipt for " + quote(mdn.original_message_id) +
                                              ", which was not mailed to this partner");
    }
    const auto mdn_request = WB_TRY(as2::parse_mdn_request(conversation->get_outbound_leg()->headers));
    auto send_result =
        WB_TRY(verify_mdn(message, *conversation, origin_.route->partner.name,
                          !mdn_request || mdn_request->signature_requested, context_.conversation_store));
    store_mdn(send_result, headers_, body_);
    auto updated = WB_TRY(context_.commit_transition(
        conversation->id, [&](Transition& transition) { state_machine::handle_mdn(transition, send_result); },
        send_result.blobs));
    return MailResult{.committed = {std::move(updated)}};
  }

  Result<MailResult> accept_document(smime::UnpackedMessage message) const {
    const bool has_waybill_headers = message.headers.find(label::message_id).has_value();
    // Waybill attaches each document as it was published, even one that is itself a mail.
    const auto containers = has_waybill_headers ? mail::Containers::keep : mail::Containers::unwrap;
    auto extracted = WB_TRY(mail::extract_attachments(message.document, containers, context_.blob_store));
    auto& parts = extracted.documents;
    // For an AS1 product, a plain text body is also a document.
    if (parts.empty() && mail::is_body_text(message.document) &&
        (has_waybill_headers || (mdn_request_ && mdn_request_->signature_requested)))
      extracted = {.documents = {message.document}};
    if (parts.empty()) return fail(Code::invalid_document, "it has no attachment");
    message.document =
        parts.size() == 1 ? parts.front() : WB_TRY(mime::join_attachments(parts, context_.blob_store));

    auto inbound_message = WB_TRY(make_inbound_message(message, origin_, message_id_, headers_));
    WB_TRY(compute_parts_digest(inbound_message.hashed_document, parts));
    if (!extracted.omitted_parts.empty())
      inbound_message.origin.events.push_back(
          {"parts-omitted", "not delivered as documents: " + join(extracted.omitted_parts, "; ")});
    // The key includes the content, because a sender that reuses an id would never be notified of a
    // rejection.
    const auto identity =
        (inbound_message.key.empty() ? location_.mailbox + location_.id : inbound_message.key) +
        inbound_message.hashed_document.to_stored_document().get_content_digest();
    inbound_message.key = to_hex(cms::compute_digest(Digest::sha256, identity));
    if (!has_waybill_headers) WB_TRY(read_metadata_from_mail_headers(inbound_message));

    WB_TRY(attach_mdn(inbound_message, {Code::ok, "The message was received and stored.", message.mic}));
    const auto accepted = inbound_service_.accept(inbound_message);
    if (accepted) return MailResult{.committed = *accepted};
    const auto& error = accepted.error();
    if (is_server_error(error) || origin_.resend_of) return std::unexpected(error);
    WB_TRY(attach_mdn(inbound_message, {error.code, get_sender_error_text(message, error), message.mic}));
    WB_TRY(inbound_service_.reject(inbound_message, error));
    return MailResult{MailOutcome::rejected};
  }

  // A sender that cannot add signed headers passes the metadata in Subject and In-Reply-To.
  Status read_metadata_from_mail_headers(InboundMessage& inbound_message) const {
    const auto subject = headers_.get("Subject");
    auto& transaction_id = inbound_message.origin.transaction_id;
    if (auto subject_value = mail::get_subject_value(subject, field::operation); !subject_value.empty())
      inbound_message.operation = std::move(subject_value);
    if (auto subject_value = mail::get_subject_value(subject, field::transaction); !subject_value.empty())
      transaction_id = std::move(subject_value);
    if (transaction_id.empty()) transaction_id = inbound_message.key;
    const auto request = WB_TRY(find_mailed_conversation(headers_.get("In-Reply-To")));
    if (request && request->role == Role::initiator && request->operation_type == OperationType::async)
      inbound_message.in_reply_to = request->transaction_id;
    return {};
  }

  // The MDN goes to the partner's configured address, regardless of the address that the mail requests.
  Status attach_mdn(InboundMessage& inbound_message, as2::Disposition disposition) const {
    const auto& route = *origin_.route;
    if (!mdn_request_) return {};
    if (find_mail_send_settings(route) == nullptr) {
      inbound_message.origin.events.push_back(
          {"receipt", "one was asked for, but the agreement does not send by mail"});
      return {};
    }
    // Relays rewrite anything but short lines of ASCII.
    disposition.explanation.resize(std::min<std::size_t>(disposition.explanation.size(), 900));
    std::ranges::replace_if(disposition.explanation, [](unsigned char c) { return c > '~'; }, '?');
    // Unsupported MDN options do not fail the document; they are met on a best-effort basis.
    auto request = *mdn_request_;
    request.failure.clear();
    std::optional<cms::Identity> signer;
    if (request.signature_requested && !route.host.keys.empty())
      signer = WB_TRY(route.get_signing_identity(get_wall_time()));
    auto serialized_mdn = WB_TRY(as2::write_mdn({route.partner.email, route.host.email, message_id_, request},
                                                disposition, signer, get_wall_time()));
    auto headers = mail::format_mail_headers(
        {route.host.email, route.partner.email, serialized_mdn.headers.get("Subject"),
         serialized_mdn.headers.get("Message-ID"), message_id_, true},
        get_wall_time());
    headers.add("Content-Type", serialized_mdn.headers.get("Content-Type"));
    const Blob body(std::move(serialized_mdn.body));
    if (inbound_message.leg.mdn) inbound_message.blobs.pop_back();
    inbound_message.leg.mdn = StoredMdn{std::move(headers), body.get_ref()};
    inbound_message.leg.mdn_url = std::string(mailto_scheme) + route.partner.email;
    inbound_message.blobs.push_back(body);
    return {};
  }

  Context& context_;
  const InboundService& inbound_service_;
  const MailLocation location_;
  BlobStore& unverified_store_;
  MessageSource origin_{.transport = Transport::email};
  Fields headers_;
  Blob body_;
  std::string message_id_;
  std::optional<as2::MdnRequest> mdn_request_;
};

}  // namespace

Result<MailOutcome> receive_mail(const PollCycle& poll_cycle, const std::string& id, const Blob& mail) {
  UnverifiedDiskQuota::QuotaBlobStore store(poll_cycle.inbound_service.disk_quota,
                                            poll_cycle.context.blob_store);
  return InboundMailHandler(poll_cycle.context, poll_cycle.inbound_service,
                            {poll_cycle.source, poll_cycle.targets, id}, store)
      .handle_mail(mail);
}

Result<CommitResult> reprocess_mail(Context& context, const InboundService& inbound_service,
                                    const Conversation& rejected, const Blob& mail) {
  const auto mailbox = rejected.rejection->attributes.get(mailbox_attribute);
  const auto id = rejected.rejection->attributes.get(mail_id_attribute);
  const auto poll_targets = find_targets(*context.get_trading_index(), mailbox);
  if (poll_targets.empty()) return fail(Code::configuration, "no agreement polls the mailbox " + mailbox);
  return InboundMailHandler(context, inbound_service, {mailbox, poll_targets, id}, context.blob_store)
      .reprocess_rejected(mail, rejected.id);
}

}  // namespace waybill::engine
