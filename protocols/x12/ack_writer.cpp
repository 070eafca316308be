#include <algorithm>

#include "protocols/edi/writer.hpp"
#include "protocols/x12/internal.hpp"

namespace waybill::x12 {
namespace {

using edi::SyntaxErrorCode;

// TA105
std::string get_interchange_note_code(const edi::SyntaxError& error) {
  constexpr std::array codes_by_element{"022", "010", "011", "012", "013", "005", "006", "007", "008",
                                        "014", "015", "016", "017", "018", "019", "020", "027"};
  switch (error.error_code) {
    case SyntaxErrorCode::header:
      return codes_by_element.at(static_cast<std::size_t>(error.element));
    case SyntaxErrorCode::control_mismatch:
      return "001";
    case SyntaxErrorCode::unknown_sender:
      return "006";
    case SyntaxErrorCode::unknown_receiver:
      return "009";
    case SyntaxErrorCode::count:
      return "021";
    case SyntaxErrorCode::trailer_missing:
      return "023";
    case SyntaxErrorCode::duplicate:
      return "025";
    default:
      return "024";
  }
}

// AK905. The standard has no code for the other syntax errors.
std::string get_group_error_code(const edi::SyntaxError& error) {
  if (error.error_code == SyntaxErrorCode::trailer_missing) return "3";
  if (error.error_code == SyntaxErrorCode::control_mismatch) return "4";
  if (error.error_code == SyntaxErrorCode::count) return "5";
  if (error.error_code != SyntaxErrorCode::header) return "";
  return error.element == 6 ? "6" : error.element == 8 ? "2" : "1";
}

// AK502
std::string get_set_error_code(const edi::SyntaxError& error) {
  if (error.error_code == SyntaxErrorCode::trailer_missing) return "2";
  if (error.error_code == SyntaxErrorCode::control_mismatch) return "3";
  if (error.error_code == SyntaxErrorCode::count) return "4";
  if (error.error_code == SyntaxErrorCode::header) return error.element == 2 ? "7" : "6";
  return error.error_code == SyntaxErrorCode::duplicate ? "23" : "5";
}

edi::SegmentValues append_error_codes(edi::SegmentValues segment, const edi::SyntaxErrors& errors,
                                      std::string (*get_error_code)(const edi::SyntaxError&)) {
  std::vector<std::string> codes;
  for (const auto& error : errors) {
    if (auto code = get_error_code(error); !code.empty() && std::ranges::count(codes, code) == 0)
      codes.push_back(std::move(code));
  }
  segment.insert(segment.end(), codes.begin(), codes.end());
  return segment;
}

bool requires_functional_ack(const edi::Group& group) {
  return group.functional_id != "FA" && !std::ranges::any_of(group.sets, [](const edi::TransactionSet& set) {
           return get_syntax().is_acknowledgment(set);
         });
}

Status write_set_response(edi::Writer& writer, const edi::TransactionSet& set, bool is_999) {
  const std::string prefix = is_999 ? "IK" : "AK";
  WB_TRY(writer.add_segment({"AK2", set.type, set.control_number, is_999 ? set.version : ""}));
  for (const auto& error : set.errors) {
    if (error.error_code != SyntaxErrorCode::binary_length) continue;
    WB_TRY(writer.add_segment({prefix + '3', error.tag, std::to_string(error.position_in_set), "", "8"}));
  }
  return writer.add_segment(
      append_error_codes({prefix + '5', set.errors.empty() ? "A" : "R"}, set.errors, get_set_error_code));
}

Status write_group_response(edi::Writer& writer, const edi::Interchange& received, const edi::Group& group,
                            bool is_999) {
  const auto header = received.parse_segment(group.header);
  const auto release = group.version.empty() ? received.version + '0' : group.version.substr(0, 6);
  const auto version = is_999 ? "005010X231A1" : release;
  WB_TRY(writer.begin_group({"FA", header.get_element(3), header.get_element(2), version}));
  WB_TRY(writer.begin_set({"ST", is_999 ? "999" : "997", "", is_999 ? version : ""}));
  WB_TRY(writer.add_segment({"AK1", group.functional_id, group.control_number, is_999 ? group.version : ""}));
  std::int64_t accepted_count = 0;
  for (const auto& set : group.sets) {
    if (!group.errors.empty()) break;
    WB_TRY(write_set_response(writer, set, is_999));
    accepted_count += set.errors.empty() ? 1 : 0;
  }
  const auto set_count = std::ssize(group.sets);
  const auto* ack_code = accepted_count == set_count && group.errors.empty() ? "A"
                         : accepted_count > 0                                ? "P"
                                                                             : "R";
  WB_TRY(writer.add_segment(
      append_error_codes({"AK9", ack_code, std::to_string(group.declared_set_count.value_or(set_count)),
                          std::to_string(set_count), std::to_string(accepted_count)},
                         group.errors, get_group_error_code)));
  return writer.end_set();
}

}  // namespace

std::vector<edi::PendingAck> list_pending_acks(const edi::Interchange& received, AckMode mode) {
  std::vector<edi::PendingAck> pending_acks;
  if (mode == AckMode::none || get_syntax().contains_only_acks(received)) return pending_acks;
  if (!received.errors.empty() || received.parse_segment(received.header).get_raw_element(14) == "1")
    pending_acks.push_back({"TA1"});
  const auto group_count = std::ranges::count_if(received.groups, requires_functional_ack);
  if (!received.errors.empty() || group_count == 0) return pending_acks;
  const bool has_hipaa_group = std::ranges::any_of(received.groups, is_hipaa, &edi::Group::version);
  const bool is_999 = mode == AckMode::with_999 || (mode == AckMode::automatic && has_hipaa_group);
  pending_acks.push_back({is_999 ? "999" : "997", group_count});
  return pending_acks;
}

Status write_acknowledgment(const edi::PendingAck& pending_ack, const edi::Interchange& received,
                            const edi::InterchangeHeader& header_template, Sink& sink) {
  auto ack_header = edi::make_ack_header(received, header_template);
  // An ISA must have 106 bytes.
  if (ack_header.delimiters.terminator.size() > 1) ack_header.delimiters.terminator = "~";
  edi::Writer writer(get_syntax(), ack_header, sink);
  WB_TRY(writer.begin_interchange());
  // Each echoed value is one element, even if it contains component or repetition separators.
  writer.disable_inner_delimiters();
  if (pending_ack.type == "TA1") {
    const auto header = received.parse_segment(received.header);
    const bool is_valid = received.errors.empty();
    WB_TRY(writer.add_segment({"TA1", received.control_number, header.get_element(9), header.get_element(10),
                               is_valid ? "A" : "R",
                               is_valid ? "000" : get_interchange_note_code(received.errors.front())}));
    return writer.finish();
  }
  for (const auto& group : received.groups) {
    if (requires_functional_ack(group))
      WB_TRY(write_group_response(writer, received, group, pending_ack.type == "999"));
  }
  return writer.finish();
}

}  // namespace waybill::x12
