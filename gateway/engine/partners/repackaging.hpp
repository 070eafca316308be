#pragma once

#include "gateway/engine/context.hpp"
#include "protocols/smime/pack.hpp"

// A retry sends the stored S/MIME message again, but only if the agreement would still package it
// identically.
namespace waybill::engine {

// The kind of the event that records a discarded packaging.
inline constexpr std::string_view packaging_discarded_event = "packaging-discarded";

PackagingFingerprints compute_packaging_fingerprints(const ResolvedAgreement& route,
                                                     const smime::PackingKeys& keys);

// Call before each attempt to send the outbound document by `route`, which must have a send section. If the
// transport or the packaging has changed, this commits the change and returns the updated conversation.
Result<Conversation> discard_stale_packaging(Context& context, Conversation conversation,
                                             const ResolvedAgreement& route);

}  // namespace waybill::engine
