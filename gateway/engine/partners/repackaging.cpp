#include "gateway/engine/partners/repackaging.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "gateway/engine/trading_index.hpp"
#include "protocols/cms/digest.hpp"

namespace waybill::engine {
namespace {

std::string compute_fingerprint(std::string_view bytes) {
  // Enough to detect a change, and short for a row that each attempt rewrites.
  constexpr std::size_t fingerprint_bytes = 8;
  return to_hex(cms::compute_digest(Digest::sha256, bytes).substr(0, fingerprint_bytes));
}

// Covers every setting that affects the headers or the body. The URL, the login and the retries do not.
std::string compute_settings_fingerprint(const ResolvedAgreement& route) {
  if (!route.agreement.send) return "";
  const auto& send_settings = *route.agreement.send;
  const auto& smime_options = send_settings.smime;
  const auto address_member = send_settings.transport == Transport::email ? &Party::email : &Party::as2_id;
  return compute_fingerprint(fmt::format(
      "{}\n{}\n{}\n{} {} {} {} {} {} {}", to_string(send_settings.transport), route.host.*address_member,
      route.partner.*address_member, smime_options.sign ? to_string(*smime_options.sign) : "",
      to_string(smime_options.signature_padding),
      smime_options.encrypt ? to_string(*smime_options.encrypt) : "", to_string(smime_options.key_transport),
      to_string(smime_options.compress), to_string(send_settings.mdn_mode),
      send_settings.request_signed_mdn));
}

// Adding a successor certificate, or reaching its start date, leaves the previous certificate usable.
bool are_certificates_configured(const PackagingFingerprints& fingerprints, const ResolvedAgreement& route) {
  const auto has_fingerprint = [&](const std::string& pem, const std::string& expected) {
    const auto certificate = route.trading_index->get_certificate(pem);
    return certificate && compute_fingerprint(certificate->get_der()) == expected;
  };
  const auto is_signer = [&](const HostKey& key) {
    return has_fingerprint(key.key_pair.certificate, fingerprints.signer_certificate);
  };
  const auto is_recipient = [&](const PartnerCertificate& entry) {
    return has_fingerprint(entry.certificate, fingerprints.recipient_certificate);
  };
  return (fingerprints.signer_certificate.empty() || std::ranges::any_of(route.host.keys, is_signer)) &&
         (fingerprints.recipient_certificate.empty() ||
          std::ranges::any_of(route.partner.certificates, is_recipient));
}

bool has_stale_packaging(const Conversation& conversation, const ResolvedAgreement& route) {
  const auto& leg = *conversation.get_outbound_leg();
  if (!leg.signature_or_framing) return false;
  // Without fingerprints, the headers still identify the transport.
  if (!leg.packaging)
    return route.agreement.send->transport !=
           (leg.headers.find("AS2-To") ? Transport::as2 : Transport::email);
  return leg.packaging->settings != compute_settings_fingerprint(route) ||
         !are_certificates_configured(*leg.packaging, route);
}

// A responder's transport is the one on which its request was received.
bool has_stale_transport(const Conversation& conversation, const ResolvedAgreement& route) {
  return conversation.role == Role::initiator &&
         conversation.transport != to_string(route.agreement.send->transport);
}

void discard_packaging(Transition& transition) {
  auto& leg = *transition.conversation.get_outbound_leg();
  transition.record_event(
      std::string(packaging_discarded_event),
      "the agreement has changed, so the message that was packed earlier is not sent again");
  if (std::ranges::find(leg.previous_mics, leg.mic) == leg.previous_mics.end())
    leg.previous_mics.push_back(leg.mic);
  leg = {.document = leg.document,
         .decline_reason = leg.decline_reason,
         .first_attempt_at = leg.first_attempt_at,
         .last_failure = leg.last_failure,
         .previous_mics = leg.previous_mics};
}

}  // namespace

PackagingFingerprints compute_packaging_fingerprints(const ResolvedAgreement& route,
                                                     const smime::PackingKeys& keys) {
  return {compute_settings_fingerprint(route),
          keys.signer ? compute_fingerprint(keys.signer->certificate.get_der()) : "",
          keys.recipient ? compute_fingerprint(keys.recipient->get_der()) : ""};
}

Result<Conversation> discard_stale_packaging(Context& context, Conversation conversation,
                                             const ResolvedAgreement& route) {
  if (!has_stale_transport(conversation, route) && !has_stale_packaging(conversation, route))
    return conversation;
  auto updated = WB_TRY(context.commit_transition(conversation.id, [&](Transition& transition) {
    auto& current = transition.conversation;
    if (current.state != State::pending) return;
    if (has_stale_transport(current, route)) {
      const std::string transport(to_string(route.agreement.send->transport));
      transition.record_event("transport-changed",
                              fmt::format("from {} to {}", current.transport, transport));
      current.transport = transport;
    }
    if (has_stale_packaging(current, route)) discard_packaging(transition);
  }));
  if (updated.state != State::pending)
    return fail(Code::cancelled, "the conversation left the state pending before this attempt");
  return updated;
}

}  // namespace waybill::engine
