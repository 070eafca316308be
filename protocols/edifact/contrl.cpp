#include "protocols/edifact/contrl.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "protocols/edi/writer.hpp"

namespace waybill::edifact {
namespace {

using edi::SyntaxErrorCode;

// Data element 0085.
const std::initializer_list<edi::CodeDescription> syntax_error_descriptions{
    {"2", "the syntax version or level is not supported"},
    {"7", "the recipient is not the actual recipient"},
    {"12", "a value is invalid"},
    {"13", "something mandatory is missing"},
    {"14", "the value is not supported in this position"},
    {"15", "it is not supported in this position"},
    {"16", "there are too many constituents"},
    {"17", "there is no agreement"},
    {"18", "an unspecified error"},
    {"19", "the decimal notation is invalid"},
    {"20", "a character is invalid as a service character"},
    {"21", "a character is invalid"},
    {"22", "a service character is invalid"},
    {"23", "the sender is unknown"},
    {"24", "it is too old"},
    {"25", "the test flag is not supported"},
    {"26", "it is a duplicate"},
    {"28", "the references of header and trailer differ"},
    {"29", "the count does not match what was received"},
    {"30", "groups and messages are mixed"},
    {"31", "the group has more than one type of message"},
    {"32", "the lower level is empty"},
    {"33", "something stands outside any message or group"},
    {"35", "a segment or element is repeated too often"},
    {"36", "a segment group is repeated too often"},
    {"37", "a character is of the wrong type"},
    {"39", "an element is too long"},
    {"40", "an element is too short"}};

std::string get_contrl_error_code(const edi::SyntaxError& error) {
  switch (error.error_code) {
    case SyntaxErrorCode::header:
    case SyntaxErrorCode::trailer_missing:
      return "13";
    case SyntaxErrorCode::control_mismatch:
      return "28";
    case SyntaxErrorCode::count:
      return "29";
    case SyntaxErrorCode::unknown_sender:
      return "23";
    case SyntaxErrorCode::unknown_receiver:
      return "7";
    case SyntaxErrorCode::duplicate:
      return "26";
    case SyntaxErrorCode::misplaced:
      return error.tag == "UNG" || error.tag == "UNH" ? "30" : "33";
    default:
      return "12";
  }
}

// UCI, UCF and UCM have the same suffix: the action and, for a rejection, the error code and its position.
edi::SegmentValues append_action(edi::SegmentValues segment, const edi::SyntaxErrors& errors) {
  segment.emplace_back(errors.empty() ? "7" : "4");
  if (errors.empty()) return segment;
  const auto& error = errors.front();
  segment.emplace_back(get_contrl_error_code(error));
  if (!edi::is_tag(error.tag) || !error.tag.starts_with("UN")) return segment;
  segment.emplace_back(error.tag);
  // Here the tag counts as the first position.
  if (error.element > 0) segment.emplace_back(std::to_string(error.element + 1));
  return segment;
}

edi::Element copy_element(const edi::Segment& header, std::size_t element) {
  const auto values = header.get_values();
  return element < values.size() ? values[element] : edi::Element();
}

Status write_group_response(edi::Writer& writer, const edi::Interchange& received, const edi::Group& group) {
  if (!group.header.empty()) {
    const auto header = received.parse_segment(group.header);
    WB_TRY(writer.add_segment(append_action(
        {"UCF", group.control_number, copy_element(header, 2), copy_element(header, 3)}, group.errors)));
    if (!group.errors.empty()) return {};
  }
  for (const auto& set : group.sets) {
    if (get_syntax().is_acknowledgment(set)) continue;
    WB_TRY(writer.add_segment(append_action(
        {"UCM", set.control_number, copy_element(received.parse_segment(set.identifier), 0)}, set.errors)));
  }
  return {};
}

// `inherited_status` is the status of the enclosing level.
void read_action(const edi::Segment& segment, int element, edi::AckReport& report, edi::AckResult& result,
                 AckStatus inherited_status) {
  const auto action = segment.get_component(element);
  // Actions 1, 2, 3 and 5 come from early CONTRL versions. An unknown action counts as a rejection.
  const bool is_accepted = action.size() == 1 && std::string_view("123578").contains(action) &&
                           inherited_status != AckStatus::rejected;
  const auto code = segment.get_component(element + 1);
  result.status = !is_accepted                    ? AckStatus::rejected
                  : code.empty() && action != "2" ? AckStatus::accepted
                                                  : AckStatus::accepted_with_errors;
  // 8 is "received", and 5 accepts only the header and the trailer.
  result.is_receipt_only = is_accepted && (action == "8" || action == "5");
  if (action == "3") report.announces_rejection = true;
  if (!result.is_receipt_only) report.is_conclusive = true;
  if (code.empty()) return;
  const auto tag = segment.get_component(element + 2);
  result.add_error((tag.empty() ? "" : tag + ": ") +
                   edi::describe_error_code(syntax_error_descriptions, segment.get_tag(), code));
}

// UCF or UCM.
void read_group_or_message_response(const edi::Segment& segment, edi::AckReports& reports) {
  auto& report = reports.items.back();
  const bool is_set = segment.get_tag() == "UCM";
  if (!is_set) reports.current_group = segment.get_element(1);
  const auto group = report.listed_results.find(edi::make_set_key(reports.current_group, ""));
  const auto inherited_status =
      (group == report.listed_results.end() ? report.overall_result : group->second).status;
  is_set ? reports.add_listed_set(segment.get_element(1), segment.get_component(2))
         : reports.add_listed_set("", "");
  if (reports.current_result != nullptr)
    read_action(segment, is_set ? 3 : 4, report, *reports.current_result, inherited_status);
}

void check_consistency(edi::AckReport& report) {
  if (report.lists_set_twice) report.reject_all("it lists a message or a group twice");
  if (report.announces_rejection && report.count_listed(AckStatus::rejected) == 0)
    report.reject_all("its action 3 reports a rejection, and it does not say of which message");
}

void read_error_detail(const edi::Segment& segment, edi::AckReports& reports) {
  auto& result = *reports.current_result;
  result.status = std::max(result.status, AckStatus::accepted_with_errors);
  if (segment.get_tag() == "UCD") {
    return result.add_error(
        fmt::format("segment {}, element {}: {}", reports.current_segment, segment.get_element(2),
                    edi::describe_error_code(syntax_error_descriptions, "UCD", segment.get_component(1))));
  }
  reports.current_segment = segment.get_component(1);
  if (const auto code = segment.get_component(2); !code.empty())
    result.add_error(fmt::format("segment {}: {}", reports.current_segment,
                                 edi::describe_error_code(syntax_error_descriptions, "UCS", code)));
}

}  // namespace

Status write_contrl(const edi::Interchange& received, const edi::InterchangeHeader& header_template,
                    Sink& sink) {
  const auto header = received.parse_segment(received.header);
  auto ack_header = edi::make_ack_header(received, header_template);
  ack_header.character_set = header.get_component(1);
  edi::Writer writer(get_syntax(), ack_header, sink);
  WB_TRY(writer.begin_interchange());
  const auto type = received.version >= "4"   ? edi::Element::from_components({"CONTRL", "4", "1", "UN"})
                    : received.version == "3" ? edi::Element::from_components({"CONTRL", "D", "3", "UN"})
                                              : edi::Element::from_components({"CONTRL", "2", "2", "UN"});
  WB_TRY(writer.begin_set({"UNH", "", type}));
  WB_TRY(writer.add_segment(append_action(
      {"UCI", received.control_number, copy_element(header, 2), copy_element(header, 3)}, received.errors)));
  for (const auto& group : received.groups) {
    if (received.errors.empty()) WB_TRY(write_group_response(writer, received, group));
  }
  WB_TRY(writer.end_set());
  return writer.finish();
}

void read_contrl(const edi::Segment& segment, edi::AckReports& reports) {
  const auto tag = segment.get_tag();
  if (tag == "UCI") {
    auto& report = reports.begin_report({.type = "CONTRL", .control_number = segment.get_element(1)});
    read_action(segment, 4, report, report.overall_result, AckStatus::accepted);
  } else if (tag == "UNT") {
    std::ranges::for_each(reports.items, check_consistency);
  } else if ((tag == "UCF" || tag == "UCM") && !reports.items.empty()) {
    read_group_or_message_response(segment, reports);
  } else if ((tag == "UCS" || tag == "UCD") && reports.current_result != nullptr) {
    read_error_detail(segment, reports);
  }
}

}  // namespace waybill::edifact
