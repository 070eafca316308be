#include "protocols/edi/writer.hpp"

#include <fmt/core.h>

#include "protocols/edi/limits.hpp"

namespace waybill::edi {

Status Writer::begin_interchange() {
  buffer_ = WB_TRY(syntax_.format_interchange_header(header_));
  return {};
}

Status Writer::begin_group(const GroupHeader& group_header) {
  WB_TRY(end_group());
  group_ = group_header;
  group_control_number_ = std::to_string(wrap_control_number(header_.group_control_number + group_count_++));
  set_count_before_group_ = set_count_;
  return add_segment(syntax_.build_group_segment(group_header, header_, group_control_number_));
}

Status Writer::begin_set(SegmentValues header) {
  const auto element = static_cast<std::size_t>(syntax_.traits.set_control_element);
  set_control_number_ = fmt::format("{:0{}}", ++set_count_, syntax_.traits.set_control_digits);
  header.resize(std::max(header.size(), element + 1));
  header[element] = set_control_number_;
  segment_count_ = 0;
  return add_segment(header);
}

Status Writer::add_segment(const SegmentValues& segment) {
  ++segment_count_;
  WB_TRY(write_segment(buffer_, segment, header_.delimiters));
  return buffer_.size() < limits::chunk_bytes ? Status() : flush();
}

Status Writer::add_binary_segment(const SegmentValues& leading_values,
                                  const std::function<Status(Sink&)>& write_data) {
  const auto& delimiters = header_.delimiters;
  ++segment_count_;
  WB_TRY(write_segment(buffer_, leading_values, delimiters));
  buffer_.resize(buffer_.size() - delimiters.terminator.size());
  buffer_ += delimiters.element;
  WB_TRY(flush());
  WB_TRY(write_data(sink_));
  buffer_ = delimiters.terminator;
  return {};
}

Status Writer::end_set() {
  return write_trailer(syntax_.traits.set, segment_count_ + 1, set_control_number_);
}

Status Writer::end_group() {
  return group_ ? write_trailer(syntax_.traits.group, set_count_ - set_count_before_group_,
                                group_control_number_)
                : Status();
}

Status Writer::finish() {
  WB_TRY(end_group());
  WB_TRY(write_trailer(syntax_.traits.interchange, group_count_ > 0 ? group_count_ : set_count_,
                       syntax_.format_control_number(header_.control_number)));
  return flush();
}

Status Writer::write_trailer(const EnvelopeTags& tags, std::int64_t count,
                             const std::string& control_number) {
  return add_segment({std::string(tags.close), std::to_string(count), control_number});
}

Status Writer::flush() { return sink_.write(std::exchange(buffer_, {})); }

InterchangeHeader make_ack_header(const Interchange& received, const InterchangeHeader& header_template) {
  auto ack_header = header_template;
  ack_header.sender = received.receiver;
  ack_header.receiver = received.sender;
  ack_header.version = received.version;
  ack_header.delimiters = received.delimiters;
  ack_header.is_test = received.is_test;
  ack_header.requests_acknowledgment = false;
  return ack_header;
}

}  // namespace waybill::edi
