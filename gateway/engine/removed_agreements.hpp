#pragma once

#include "gateway/engine/context.hpp"
#include "gateway/interfaces/revisions.hpp"

namespace waybill::engine {

// The agreements of `current` that `next` lacks. The agreement of a renamed party does not count as removed.
std::vector<AgreementKey> find_removed_agreements(const TradingConfig& current, const TradingConfig& next);

// Ends each conversation, reports that to the private processes, and drops its jobs. An inbound document in a
// listener's backlog stays there, because its receipt was already acknowledged to the partner.
Status discard_open_work(const Context& context, const std::vector<OpenWork>& open_work);

}  // namespace waybill::engine
