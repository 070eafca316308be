#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "protocols/x12/internal.hpp"

namespace waybill::x12 {
namespace {

using CodeTable = std::initializer_list<edi::CodeDescription>;

const CodeTable interchange_notes{{"1", "the control numbers of ISA and IEA differ"},
                                  {"2", "the standard is not supported"},
                                  {"3", "the version is not supported"},
                                  {"4", "the segment terminator is invalid"},
                                  {"5", "the sender's qualifier is invalid"},
                                  {"6", "the sender's id is invalid"},
                                  {"7", "the receiver's qualifier is invalid"},
                                  {"8", "the receiver's id is invalid"},
                                  {"9", "the receiver's id is unknown"},
                                  {"10", "the authorization qualifier is invalid"},
                                  {"11", "the authorization is invalid"},
                                  {"12", "the security qualifier is invalid"},
                                  {"13", "the security information is invalid"},
                                  {"14", "the date is invalid"},
                                  {"15", "the time is invalid"},
                                  {"16", "ISA11 is invalid"},
                                  {"17", "the version is invalid"},
                                  {"18", "the control number is invalid"},
                                  {"19", "the request for acknowledgment is invalid"},
                                  {"20", "the test flag is invalid"},
                                  {"21", "the count of groups is wrong"},
                                  {"22", "the control structure is invalid"},
                                  {"23", "the file ends too early"},
                                  {"24", "the content of the interchange is invalid"},
                                  {"25", "the control number is a duplicate"},
                                  {"26", "the element separator is invalid"},
                                  {"27", "the component separator is invalid"}};

const CodeTable group_errors{{"1", "the functional group is not supported"},
                             {"2", "the group's version is not supported"},
                             {"3", "the group's trailer is missing"},
                             {"4", "the control numbers of GS and GE differ"},
                             {"5", "the count of sets is wrong"},
                             {"6", "the group's control number is malformed"},
                             {"19", "the group's control number is not unique"}};

const CodeTable set_errors{{"1", "the type of set is not supported"},
                           {"2", "the set's trailer is missing"},
                           {"3", "the control numbers of ST and SE differ"},
                           {"4", "the count of segments is wrong"},
                           {"5", "one or more segments are in error"},
                           {"6", "the set's type is missing or invalid"},
                           {"7", "the set's control number is missing or invalid"},
                           {"18", "the set is not in a functional group"},
                           {"19", "the implementation reference is invalid"},
                           {"23", "the set's control number is not unique in its group"},
                           {"I6", "the implementation guide is not supported"}};

const CodeTable segment_errors{{"1", "the segment is not recognised"},
                               {"2", "the segment is unexpected"},
                               {"3", "a mandatory segment is missing"},
                               {"4", "the loop occurs too often"},
                               {"5", "the segment occurs too often"},
                               {"6", "the segment does not belong in this type of set"},
                               {"7", "the segment is out of sequence"},
                               {"8", "the segment has errors in its elements"},
                               {"I4", "the guide does not use this segment"},
                               {"I6", "a segment that the guide requires here is missing"},
                               {"I7", "the loop occurs less often than the guide requires"},
                               {"I8", "the segment occurs less often than the guide requires"},
                               {"I9", "the guide does not use this segment here"}};

const CodeTable element_errors{{"1", "a mandatory element is missing"},
                               {"2", "a conditionally required element is missing"},
                               {"3", "there are too many elements"},
                               {"4", "the element is too short"},
                               {"5", "the element is too long"},
                               {"6", "the element has an invalid character"},
                               {"7", "the code value is invalid"},
                               {"8", "the date is invalid"},
                               {"9", "the time is invalid"},
                               {"10", "the element is excluded by another"},
                               {"12", "there are too many repeats"},
                               {"13", "there are too many components"},
                               {"I6", "the guide does not use this code value"},
                               {"I9", "an element that the guide requires here is missing"},
                               {"I10", "the guide does not use this element"},
                               {"I11", "there are too few repeats"},
                               {"I12", "the element does not match the guide's pattern"},
                               {"I13", "the guide does not use this element here"}};

// M, W and X are rejections for security reasons. An unknown code also counts as a rejection.
AckStatus parse_ack_status(std::string_view ack_code) {
  if (ack_code == "A") return AckStatus::accepted;
  return ack_code == "E" ? AckStatus::accepted_with_errors : AckStatus::rejected;
}

void add_error_codes(edi::AckResult& result, const edi::Segment& segment, int first_element,
                     CodeTable table) {
  constexpr int max_code_count = 5;
  for (int element = first_element; element < first_element + max_code_count; ++element) {
    if (const auto code = segment.get_element(element); !code.empty())
      result.add_error(edi::describe_error_code(table, segment.get_tag(), code));
  }
}

void read_ta1(const edi::Segment& segment, edi::AckReports& reports) {
  auto& report = reports.begin_report({.type = "TA1",
                                       .control_number = segment.get_element(1),
                                       .timestamp = segment.get_element(2) + segment.get_element(3)});
  report.overall_result.status = parse_ack_status(segment.get_element(4));
  report.is_conclusive = report.overall_result.status == AckStatus::rejected;
  if (const auto note_code = segment.get_element(5); parse_integer(note_code) != 0)
    report.overall_result.add_error(edi::describe_error_code(interchange_notes, "TA1", note_code));
}

// Whether the code and the counts of an AK9 agree with each other and with the AK5 segments.
bool is_consistent(const edi::AckReport& report, std::string_view ack_code, std::int64_t received_count,
                   std::int64_t accepted_count) {
  const auto listed_rejected_count = report.count_listed(AckStatus::rejected);
  const bool is_code_consistent =
      ack_code == "A" ? accepted_count == received_count : ack_code == "E" || accepted_count < received_count;
  return is_code_consistent && report.set_count == received_count && accepted_count > 0 &&
         !report.lists_set_twice && listed_rejected_count <= received_count - accepted_count &&
         std::ssize(report.listed_results) - listed_rejected_count <= accepted_count;
}

// AK9 determines the status of the sets that are not listed.
void read_group_status(const edi::Segment& segment, edi::AckReport& report) {
  const auto ack_code = segment.get_element(1);
  const auto received_count = parse_integer(segment.get_element(3)).value_or(0);
  const auto accepted_count = parse_integer(segment.get_element(4)).value_or(0);
  const auto results = std::views::values(report.listed_results);
  add_error_codes(report.overall_result, segment, 5, group_errors);
  report.set_count = parse_integer(segment.get_element(2));
  if (std::exchange(report.is_conclusive, true)) return report.reject_all("it has more than one AK9");
  auto& unlisted_status = report.overall_result.status = parse_ack_status(ack_code);
  if (unlisted_status == AckStatus::rejected && ack_code != "P") {
    for (auto& result : results) result.status = unlisted_status;
  } else if (received_count < accepted_count || accepted_count < 0 ||
             !is_consistent(report, ack_code, received_count, accepted_count)) {
    report.reject_all(
        fmt::format("the code and counts of {} and the codes of the sets do not agree", quote(segment.text)));
  } else if (report.count_listed(AckStatus::rejected) < received_count - accepted_count) {
    // Any of the sets that are not listed may be the rejected one.
    unlisted_status = AckStatus::rejected;
  } else if (ack_code == "P" || report.count_listed(AckStatus::accepted_with_errors) > 0) {
    unlisted_status = AckStatus::accepted;
  } else {
    for (auto& result : results) result.status = std::max(result.status, unlisted_status);
  }
}

void read_set_detail(const edi::Segment& segment, char level, edi::AckReports& reports) {
  auto& result = *reports.current_result;
  if (level == '3') {
    reports.current_segment = segment.get_element(1);
    const auto code = segment.get_element(4);
    result.add_error(fmt::format("{}, segment {}: {}", reports.current_segment, segment.get_element(2),
                                 code.empty()
                                     ? "it has an error"
                                     : edi::describe_error_code(segment_errors, segment.get_tag(), code)));
  } else if (level == '4') {
    const auto invalid_value = segment.get_element(4);
    result.add_error(
        fmt::format("{}{:0>2}: {}{}", reports.current_segment, segment.get_component(1),
                    edi::describe_error_code(element_errors, segment.get_tag(), segment.get_element(3)),
                    invalid_value.empty() ? "" : ", in " + quote(invalid_value)));
  } else if (level == '5') {
    result.status = parse_ack_status(segment.get_element(1));
    add_error_codes(result, segment, 2, set_errors);
  }
}

}  // namespace

void parse_ack_segment(const edi::Segment& segment, edi::AckReports& reports) {
  const auto tag = segment.get_tag();
  if (tag == "TA1") return read_ta1(segment, reports);
  if (tag == "ST") reports.begin_report({.type = segment.get_element(1), .is_group_level = true});
  if (reports.items.empty() || tag.size() != 3) return;
  // Some programs put the responses to several groups in one set.
  if (tag == "AK1" && !reports.items.back().control_number.empty())
    reports.begin_report({.type = reports.items.back().type, .is_group_level = true});
  auto& report = reports.items.back();
  if (tag == "AK1") {
    report.functional_id = segment.get_element(1);
    report.control_number = segment.get_element(2);
  } else if (tag == "AK2") {
    reports.add_listed_set(segment.get_element(2), segment.get_element(1));
    if (!report.is_conclusive) return;
    report.reject_all("an AK2 follows its AK9");
    reports.current_result = nullptr;
  } else if (tag == "AK9") {
    read_group_status(segment, report);
    reports.current_result = nullptr;
  } else if (reports.current_result != nullptr && (tag.starts_with("AK") || tag.starts_with("IK"))) {
    read_set_detail(segment, tag.back(), reports);
  }
}

}  // namespace waybill::x12
