#include <algorithm>

#include "gateway/engine/audit/auditor.hpp"
#include "gateway/engine/partners/repackaging.hpp"
#include "protocols/as2/mdn.hpp"
#include "protocols/cms/digest.hpp"
#include "protocols/cms/signature.hpp"
#include "protocols/evidence/bundle.hpp"
#include "protocols/mime/headers.hpp"
#include "protocols/smime/signed_content.hpp"

namespace waybill::engine {
namespace {

using Certificates = std::vector<cms::Certificate>;

Certificates parse_certificates(const std::set<std::string>& pems) {
  Certificates certificates;
  for (const auto& pem : pems) {
    if (auto certificate = cms::Certificate::from_pem(pem)) certificates.push_back(std::move(*certificate));
  }
  return certificates;
}

// Mail transfer-encodes a document, and may combine it with others. The two legs may use different
// transports.
bool is_as2_leg(const Leg& leg) { return leg.headers.find("AS2-To").has_value(); }

// Collects the stored evidence for the legs of one conversation.
struct EvidenceCollector {
  Context& context;
  const std::set<Id>& retained_blobs;
  const std::vector<Event>& events;
  Certificates host_certificates;
  Certificates partner_certificates;

  Result<evidence::Transfer> collect_transfer(std::string name, const Leg& leg, bool is_outbound) const {
    evidence::Transfer result{std::move(name), is_outbound, &leg};
    if (retained_blobs.contains(leg.document.content.id)) {
      result.document = WB_TRY(context.conversation_store.load_blob(leg.document.content)).to_stream();
      WB_TRY(is_outbound ? add_sent_message(result) : add_received_message(result));
    }
    result.encrypted_to =
        find_recipient_certificate(is_outbound ? partner_certificates : host_certificates, is_outbound);
    if (leg.mdn) WB_TRY(add_mdn(result));
    return result;
  }

  Status add_sent_message(evidence::Transfer& result) const {
    const auto& leg = *result.leg;
    if (!leg.signature_or_framing || leg.mic.empty()) return {};
    auto content = WB_TRY(context.conversation_store.load_blob(*leg.packaged_content));
    auto framing = WB_TRY(context.conversation_store.load_blob(*leg.signature_or_framing));
    auto signed_content = WB_TRY(smime::extract_signed_content({{}, std::move(content), std::move(framing)}));
    if (!signed_content.has_headers) return {};
    result.document_ends_message = is_as2_leg(leg) && leg.packaged_content == leg.document.content;
    return set_message(result, std::move(signed_content.mic_content), std::move(signed_content.signature),
                       host_certificates);
  }

  Status add_received_message(evidence::Transfer& result) const {
    const auto& leg = *result.leg;
    const auto& document = leg.document.content;
    // An unsigned entity is stored whole, with its headers before the document.
    if (leg.mic.empty() || (!leg.signature_or_framing && (!is_as2_leg(leg) || document.offset == 0)))
      return {};
    const auto entity =
        leg.packaged_content.value_or(BlobRef{document.id, 0, document.offset + document.size});
    const auto bytes = WB_TRY(context.conversation_store.load_blob(entity));
    std::string signature;
    if (leg.signature_or_framing) signature = WB_TRY(read_blob(*leg.signature_or_framing));
    result.document_ends_message =
        entity.id == document.id && entity.offset + entity.size == document.offset + document.size;
    return set_message(result, bytes.to_stream(), std::move(signature), partner_certificates);
  }

  static Status set_message(evidence::Transfer& result, Stream bytes, std::string signature,
                            const Certificates& candidates) {
    auto& message = result.message.emplace(std::move(bytes));
    if (signature.empty()) return {};
    const auto mic = smime::Mic::parse(result.leg->mic).value();
    const auto compute_digest = [&](Digest digest) -> Result<std::string> {
      return digest == mic.digest ? mic.bytes : cms::compute_digest(digest, *message.bytes.open());
    };
    const auto verified = cms::verify_signature(signature, candidates, "the signer", compute_digest);
    if (!verified) return make_corruption_error("message", verified.error());
    message.signature = evidence::Signature{std::move(signature), candidates[verified->signer_index]};
    return {};
  }

  Status add_mdn(evidence::Transfer& result) const {
    const auto& stored = *result.leg->mdn;
    smime::UnpackingKeys keys{.partner_name = "the signer"};
    for (const auto& certificate : result.is_outbound ? partner_certificates : host_certificates)
      keys.trusted_certificates.push_back({certificate, Time::max()});
    const auto body = WB_TRY(context.conversation_store.load_blob(stored.body));
    const auto mdn = smime::unpack_message(stored.headers, *body.open(), keys, {false, false}, Digest::sha256,
                                           Time(), context.blob_store);
    if (!mdn) return make_corruption_error("receipt", mdn.error());
    if (const auto parsed_mdn = as2::parse_mdn(*mdn); parsed_mdn && parsed_mdn->mic)
      result.mdn_digest = parsed_mdn->mic->digest;
    if (const auto& verified_signature = mdn->verified_signature) {
      auto signature = WB_TRY(verified_signature->signature.read(verified_signature->signature.size()));
      result.mdn = {verified_signature->signed_part.to_stream(),
                    evidence::Signature{std::move(signature), verified_signature->signer}};
    } else {
      const auto header_block = mime::format_header_block({{"Content-Type", mdn->document.content_type}});
      result.mdn = {Stream::concatenate({Stream::of(header_block), mdn->document.content.to_stream()})};
    }
    return {};
  }

  // The recipient certificate is recorded only in the events. A discarded packaging is ignored.
  std::optional<cms::Certificate> find_recipient_certificate(const Certificates& candidates,
                                                             bool is_outbound) const {
    std::optional<cms::Certificate> recipient;
    for (const auto& event : events) {
      if (is_outbound && event.kind == packaging_discarded_event) recipient.reset();
      if (event.kind != (is_outbound ? "packed" : "verified")) continue;
      for (const auto& certificate : candidates) {
        if (event.detail.contains(" to " + certificate.get_description())) recipient = certificate;
      }
    }
    return recipient;
  }

  Result<std::string> read_blob(const BlobRef& ref) const {
    return WB_TRY(context.conversation_store.load_blob(ref)).read(ref.size);
  }

  static std::unexpected<Error> make_corruption_error(const std::string& part_name, const Error& error) {
    return fail(Code::conflict, "the stored " + part_name +
                                    " fits no certificate that was configured at the time (" + error.message +
                                    "); run `waybill audit verify`");
  }
};

// An EDI set or batched request has no message of its own.
std::optional<Id> get_parent_id(const Conversation& conversation) {
  const auto& edi = conversation.edi;
  return edi && (edi->kind == EdiKind::set || edi->kind == EdiKind::request) ? edi->parent : std::nullopt;
}

}  // namespace

Result<Stream> export_evidence(Context& context, AuditTrail& trail, Id id) {
  auto conversation = WB_TRY(context.conversation_store.find(id));
  std::vector<Id> timeline_ids{id};
  if (const auto parent_id = get_parent_id(conversation)) {
    conversation = WB_TRY(context.conversation_store.find(*parent_id));
    timeline_ids.insert(timeline_ids.begin(), *parent_id);
  }
  evidence::Bundle bundle{context.resolve_names(conversation)};
  for (const auto timeline_id : timeline_ids) {
    auto events = WB_TRY(context.conversation_store.list_events(timeline_id));
    bundle.timelines.push_back({timeline_id, std::move(events)});
  }
  const auto retained_blobs = WB_TRY(trail.list_retained_blobs(conversation.id));
  const auto historical = WB_TRY(trail.load_historical_certificates(conversation));
  const EvidenceCollector collector{context, retained_blobs, bundle.timelines.front().events,
                                    parse_certificates(historical.hosts),
                                    parse_certificates(historical.partners)};
  for (const auto* leg : {&conversation.request, &conversation.response}) {
    if (!*leg) continue;
    const auto* name = leg == &conversation.request ? "request" : "response";
    auto transfer = WB_TRY(collector.collect_transfer(name, **leg, leg == &conversation.get_outbound_leg()));
    bundle.transfers.push_back(std::move(transfer));
  }
  return evidence::write_bundle(bundle, get_wall_time());
}

}  // namespace waybill::engine
