#pragma once

#include <map>
#include <set>

#include "gateway/engine/edi/edi_context.hpp"

// Duplicate detection for inbound interchanges.
namespace waybill::engine {

// How much of an inbound interchange earlier files have delivered.
struct PriorDelivery {
  // The last file that claimed it.
  Id file_id;
  // All of its sets have been delivered.
  bool is_complete = false;
  // Set only if `is_complete` is false.
  std::set<const edi::TransactionSet*> delivered_sets;
};
using PriorDeliveries = std::map<const edi::Interchange*, PriorDelivery>;

// Claims the interchanges of `file`, and returns those that another file claimed first. An interchange whose
// control number was used for other content gets a syntax error, unless an administrator is reprocessing the
// file.
Result<PriorDeliveries> claim_interchanges(const EdiContext& edi_context, const Conversation& file,
                                           const Blob& content, edi::EnvelopeTree& envelope_tree);

}  // namespace waybill::engine
