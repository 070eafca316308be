#pragma once

#include "protocols/edi/syntax.hpp"

namespace waybill::edi {

// Writes one interchange, and supplies its control numbers, counts and trailers. Borrows `syntax` and `sink`;
// not thread-safe.
class Writer {
 public:
  Writer(const Syntax& syntax, InterchangeHeader heading, Sink& sink)
      : syntax_(syntax), header_(std::move(heading)), sink_(sink) {}

  Status begin_interchange();
  // After this call, values may contain component and repetition separators, as echoed X12 values can.
  void disable_inner_delimiters() { header_.delimiters.component = header_.delimiters.repetition = 0; }
  // Closes the previous group.
  Status begin_group(const GroupHeader& group_header);
  Status begin_set(SegmentValues header);
  Status add_segment(const SegmentValues& segment);
  // Adds a segment whose last element is length-prefixed binary data, which `write_data` writes.
  Status add_binary_segment(const SegmentValues& leading_values,
                            const std::function<Status(Sink&)>& write_data);
  Status end_set();
  Status finish();

  const InterchangeHeader& get_interchange_header() const { return header_; }
  const std::optional<GroupHeader>& get_group_header() const { return group_; }
  // Of the entire interchange.
  std::int64_t get_set_count() const { return set_count_; }

 private:
  Status write_trailer(const EnvelopeTags& tags, std::int64_t count, const std::string& control_number);
  Status end_group();
  Status flush();

  const Syntax& syntax_;
  InterchangeHeader header_;
  Sink& sink_;
  std::string buffer_;
  std::optional<GroupHeader> group_;
  std::string group_control_number_;
  std::string set_control_number_;
  std::int64_t group_count_ = 0;
  std::int64_t set_count_ = 0;
  std::int64_t set_count_before_group_ = 0;
  std::int64_t segment_count_ = 0;
};

// Returns the header for acknowledging `received`, with the time and control numbers of `header_template`.
InterchangeHeader make_ack_header(const Interchange& received, const InterchangeHeader& header_template);

}  // namespace waybill::edi
