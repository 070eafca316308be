#pragma once

#include "gateway/config/diagnostic.hpp"
#include "gateway/model/trading_config.hpp"

// Assigns Party::storage_name, so that a party keeps its stored state from one revision to the next.
namespace waybill::config {

// For a new revision: matches the parties of `next` to those of `current`, by `renamed_from` or else by name.
// Returns diagnostics, such as for a party that seems to be renamed and has no `renamed_from`.
std::vector<Diagnostic> assign_storage_names(const TradingConfig& current, TradingConfig& next);

// For a stored revision, with the JSON that serialize_name_history() made of it.
void load_name_history(std::string_view json, TradingConfig& trading);
std::string serialize_name_history(const TradingConfig& trading);

// For a rollback: `earlier` keeps its storage names, and takes over the renames that happened since.
void merge_name_history(const TradingConfig& current, TradingConfig& earlier);

// A canonical document with the parties under the names that they have in `later`, and without
// `renamed_from`. `name_history` is that of the document's revision.
std::string translate_party_names(std::string_view json, std::string_view name_history,
                                  const TradingConfig& later);

}  // namespace waybill::config
