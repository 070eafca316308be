#pragma once

#include <set>

#include "gateway/model/blob.hpp"
#include "protocols/edi/syntax.hpp"

// Reads single sets from a file whose envelopes parse_envelopes() has parsed.
namespace waybill::edi {

// References to a set without syntax errors, and to its enclosing envelopes.
struct TransactionSetRef {
  const Syntax& syntax;
  const Blob& file;
  const Interchange& interchange;
  const Group& group;
  const TransactionSet& set;

  // GS08, or UNH's version and release.
  const std::string& get_version() const {
    return syntax.traits.requires_groups ? group.version : set.version;
  }
};

// Collects the distinct business keys of sets. Borrows the rules of `syntax` and `settings`; not thread-safe.
class BusinessKeyCollector {
 public:
  BusinessKeyCollector(const Syntax& syntax, const EdiSettings& settings);

  void visit_segment(const TransactionSet& set, const Segment& segment);
  // Returns the keys collected since the last call.
  std::vector<BusinessKey> extract_keys();

 private:
  std::vector<const KeyRule*> rules_;
  std::set<BusinessKey> unique_keys_;
  std::vector<BusinessKey> keys_;
};

using SegmentVisitor = std::function<void(const Segment&)>;

Status read_set(const TransactionSetRef& set_ref, const SegmentVisitor& visit);
// Writes the set as a separate interchange, with its original headers.
Status write_standalone_interchange(const TransactionSetRef& set_ref, Sink& sink,
                                    const SegmentVisitor& visit);
// As {"segments": [["ST", "850", "0001"], ...]}.
Status write_json(const TransactionSetRef& set_ref, Sink& sink, const SegmentVisitor& visit);

}  // namespace waybill::edi
