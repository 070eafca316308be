#pragma once

#include "gateway/config/diagnostic.hpp"
#include "gateway/model/trading_config.hpp"

namespace waybill::config {

// Whether both have the same value for `as2_id`, `email`, `x12` or `edifact`.
bool shares_identity(const Party& first, const Party& second);

// Returns one diagnostic for each new party of `next` that seems to replace a party of `current`, but does
// not have its storage name.
std::vector<Diagnostic> find_undeclared_renames(const TradingConfig& current, const TradingConfig& next);

}  // namespace waybill::config
