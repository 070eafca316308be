#pragma once

#include "gateway/model/blob.hpp"
#include "protocols/edi/writer.hpp"

namespace waybill::edi {

// Writes unenveloped sets, in EDI or JSON form, into an interchange with new control numbers. Borrows
// `syntax`, `settings` and `writer`; not thread-safe.
class InterchangeBuilder {
 public:
  InterchangeBuilder(const Syntax& syntax, const EdiSettings& settings, std::string group_version,
                     Writer& writer)
      : syntax_(syntax), settings_(settings), group_version_(std::move(group_version)), writer_(writer) {}

  Status add_sets(const Blob& sets);

 private:
  Status add_edi(Scanner& scanner);
  Status add_json(Scanner& scanner, const Blob& sets);
  Status add_json_segment(SegmentValues segment);
  Status add_segment(SegmentValues segment);
  Status begin_set(const SegmentValues& header);

  const Syntax& syntax_;
  const EdiSettings& settings_;
  const std::string group_version_;
  Writer& writer_;
  // Of the open set; zero if no set is open.
  std::int64_t segment_count_ = 0;
};

// Returns the implementation guide (ST03) of the first unenveloped X12 set, or an empty string.
std::string find_implementation_guide(Source& sets, const Syntax& syntax);

}  // namespace waybill::edi
