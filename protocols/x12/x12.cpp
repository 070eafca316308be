#include <fmt/core.h>

#include <algorithm>

#include "protocols/x12/internal.hpp"

namespace waybill::x12 {
namespace {

using edi::Segment;
using edi::SyntaxErrors;

constexpr std::array<std::size_t, 16> isa_widths{2, 10, 2, 10, 2, 15, 2, 15, 6, 4, 1, 5, 9, 1, 1, 1};
constexpr std::string_view min_repetition_version = "00402";

bool is_alphanumeric(char c) {
  return (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z');
}

bool is_valid_delimiter(char c) { return !is_alphanumeric(c) && !edi::is_padding(c); }

// `following_text` follows a segment's last value. A line break is the terminator only if no other follows
// it.
std::string detect_terminator(std::string_view following_text) {
  constexpr std::size_t max_terminator_bytes = 4;
  const auto unwrapped_text = edi::remove_line_breaks(following_text);
  std::string terminator(unwrapped_text.begin(),
                         std::ranges::find_if_not(unwrapped_text, is_valid_delimiter));
  if (!terminator.empty()) return terminator.substr(0, max_terminator_bytes);
  const auto whitespace = following_text.substr(0, following_text.find_first_not_of(" \t\r\n"));
  return whitespace.contains('\n') ? "\n" : whitespace.contains('\r') ? "\r" : "";
}

// Without ISA16, the terminator looks like the component separator, and a line break like the terminator.
bool is_terminator_of_next_line(const Delimiters& detected, std::string_view following_text) {
  if (!edi::is_line_break(detected.terminator.front())) return false;
  following_text = trim(following_text);
  const auto line = trim(following_text.substr(0, following_text.find_first_of("\r\n")));
  return line.ends_with(detected.component) ||
         line.contains(std::string{detected.component, 'S', 'T', detected.element});
}

edi::Syntax::Traits make_x12_traits() {
  return {.name = "X12",
          .interchange = {"ISA", "IEA"},
          .group = {"GS", "GE"},
          .set = {"ST", "SE"},
          .set_control_element = 2,
          .set_control_digits = 4,
          .requires_groups = true,
          .has_binary_segments = true,
          .ungrouped_tags = {"TA1", "TA3", "ISB", "ISE"},
          .acknowledgment_types = {"997", "999", "TA1"},
          .key_rules = {{"order", "", "BEG", 3},
                        {"order", "", "BAK", 3},
                        {"order", "", "BCH", 3},
                        {"order", "", "BCA", 3},
                        {"order", "", "PRF", 1},
                        {"order", "", "BIG", 4},
                        {"order", "", "REF", 2, 1, "PO"},
                        {"order", "", "G50", 3},
                        {"order", "", "G01", 4},
                        {"order", "", "W05", 3},
                        {"order", "", "W06", 6},
                        {"invoice", "", "BIG", 2},
                        {"invoice", "", "G01", 2},
                        {"invoice", "", "B3", 2},
                        {"invoice", "", "RMR", 2, 1, "IV"},
                        {"shipment", "", "BSN", 2},
                        {"shipment", "", "B10", 2},
                        {"shipment", "", "B2", 4}}};
}

class X12Syntax final : public edi::Syntax {
 public:
  X12Syntax() : Syntax(make_x12_traits()) {}

  bool is_interchange_start(std::string_view prefix) const override {
    return prefix.size() > 3 && prefix.starts_with("ISA") && !is_alphanumeric(prefix[3]) && prefix[3] != ' ';
  }

  bool is_unenveloped_set_start(std::string_view prefix) const override {
    return prefix.size() > 6 && prefix.starts_with("ST") && is_valid_delimiter(prefix[2]) &&
           prefix.find_first_not_of("0123456789", 3) == 6 && prefix[6] == prefix[2];
  }

  Result<std::string> detect_delimiters(edi::Scanner& scanner) const override {
    // Enough for an ISA that is wrapped across lines, or whose elements are too wide.
    constexpr std::size_t max_prefix_bytes = 512;
    const auto prefix = scanner.peek(max_prefix_bytes).substr(0, max_prefix_bytes);
    Delimiters detected{.element = edi::remove_line_breaks(prefix)[3]};
    std::size_t offset = 0;
    for (std::size_t separator_count = 0; offset < prefix.size() && separator_count < isa_widths.size();
         ++offset)
      separator_count += prefix[offset] == detected.element ? 1 : 0;
    offset = prefix.find_first_not_of("\r\n", offset);
    if (offset == std::string_view::npos)
      return fail(Code::edi_envelope, "the ISA ends before its 16th element");
    detected.component = prefix[offset];
    detected.terminator = detect_terminator(prefix.substr(offset + 1));
    if (!is_valid_delimiter(detected.component) || detected.terminator.empty() ||
        detected.component == detected.element ||
        is_terminator_of_next_line(detected, prefix.substr(offset + 1)) ||
        detected.terminator.contains(detected.element) || detected.terminator.contains(detected.component)) {
      return fail(Code::edi_envelope,
                  "ISA16 must be the component separator, and be followed by the terminator; "
                  "here is " +
                      quote(prefix.substr(offset, 4)));
    }
    const auto text = edi::remove_line_breaks(prefix.substr(0, offset));
    const Segment header{text, &detected};
    const auto repetition = header.get_raw_element(11);
    if (header.get_raw_element(12) >= min_repetition_version && repetition.size() == 1 &&
        is_valid_delimiter(repetition[0]) && repetition[0] != detected.component) {
      detected.repetition = repetition[0];
    }
    scanner.delimiters = std::move(detected);
    return "";
  }

  Status detect_unenveloped_delimiters(edi::Scanner& scanner,
                                       const Delimiters& agreed_delimiters) const override {
    constexpr std::size_t max_prefix_bytes = 128;
    const auto prefix = scanner.peek(max_prefix_bytes).substr(0, max_prefix_bytes);
    if (prefix.size() < 3 || !prefix.starts_with("ST") || !is_valid_delimiter(prefix[2])) {
      return fail(Code::edi_envelope,
                  "X12 starts with ISA, or with ST if it has no envelope, or is JSON; here is " +
                      quote(prefix.substr(0, 16)));
    }
    auto& detected = scanner.delimiters = agreed_delimiters;
    detected.element = prefix[2];
    const auto end =
        std::ranges::find_if(prefix, [&](char c) { return c != detected.element && !is_alphanumeric(c); });
    detected.terminator = detect_terminator({end, prefix.end()});
    if (detected.terminator.empty()) return fail(Code::edi_envelope, "the ST has no terminator");
    return {};
  }

  SyntaxErrors parse_header(edi::Interchange& interchange, const Segment& header) const override {
    interchange.sender = {header.get_element(5), header.get_element(6)};
    interchange.receiver = {header.get_element(7), header.get_element(8)};
    interchange.version = header.get_element(12);
    interchange.control_number = header.get_element(13);
    interchange.is_test = header.get_raw_element(15) == "T";
    SyntaxErrors errors;
    for (int element = 1; element <= std::ssize(isa_widths); ++element) {
      const auto width = isa_widths.at(static_cast<std::size_t>(element - 1));
      if (header.get_raw_element(element).size() == width) continue;
      errors.push_back({edi::SyntaxErrorCode::header, "ISA", element,
                        fmt::format("the width of ISA{:02} is {}, and must be {}", element,
                                    header.get_raw_element(element).size(), width)});
    }
    if (parse_integer(interchange.control_number).value_or(-1) < 0)
      errors.push_back(
          {edi::SyntaxErrorCode::header, "ISA", 13, "the control number in ISA13 is not a number"});
    return errors;
  }

  SyntaxErrors parse_header(edi::Group& group, const Segment& header) const override {
    group.functional_id = header.get_element(1);
    group.control_number = header.get_element(6);
    group.version = header.get_element(8);
    return edi::find_missing_elements(header, {1, 2, 3, 6, 8});
  }

  SyntaxErrors parse_header(edi::TransactionSet& set, const Segment& header) const override {
    set.type = header.get_element(1);
    set.control_number = header.get_element(2);
    set.version = header.get_element(3);
    return set.type.empty() || set.control_number.empty() ? edi::find_missing_elements(header, {1, 2})
                                                          : SyntaxErrors();
  }

  edi::InterchangeHeader make_interchange_header(const EdiSettings& settings, std::string_view group_version,
                                                 std::string_view version) const override {
    edi::InterchangeHeader interchange_header{
        .version = std::string(version.empty() ? group_version.substr(0, 5) : version),
        .delimiters = settings.delimiters,
        .is_test = settings.is_test,
        .requests_acknowledgment = settings.request_ta1};
    auto& delimiters = interchange_header.delimiters;
    if (delimiters.component == 0) delimiters.component = is_hipaa(group_version) ? ':' : '>';
    if (interchange_header.version < min_repetition_version) delimiters.repetition = 0;
    return interchange_header;
  }

  Result<std::optional<edi::GroupHeader>> make_group_header(const edi::TransactionSet& set,
                                                            const EdiSettings& settings,
                                                            const edi::InterchangeHeader& interchange_header,
                                                            const std::string& version) const override {
    const auto configured_id = settings.functional_ids.find(set.type);
    const std::string code(configured_id == settings.functional_ids.end() ? get_functional_id(set.type)
                                                                          : configured_id->second);
    if (code.empty()) {
      return fail(Code::edi_envelope, "the functional id (GS01) of " + quote(set.type) +
                                          " is not known; add it to the agreement's edi.functional_ids");
    }
    return edi::GroupHeader{
        code, settings.group_sender.empty() ? interchange_header.sender.id : settings.group_sender,
        settings.group_receiver.empty() ? interchange_header.receiver.id : settings.group_receiver,
        is_hipaa(set.version) ? set.version : version};
  }

  std::string format_control_number(std::int64_t number) const override {
    return fmt::format("{:09}", edi::wrap_control_number(number));
  }

  Result<std::string> format_interchange_header(
      const edi::InterchangeHeader& interchange_header) const override {
    const auto& delimiters = interchange_header.delimiters;
    const std::array<std::string, isa_widths.size()> elements{
        "00",
        "",
        "00",
        "",
        interchange_header.sender.qualifier,
        interchange_header.sender.id,
        interchange_header.receiver.qualifier,
        interchange_header.receiver.id,
        edi::format_date_digits(interchange_header.time).substr(2),
        edi::format_time_digits(interchange_header.time),
        std::string(1, delimiters.repetition == 0 ? 'U' : delimiters.repetition),
        interchange_header.version,
        format_control_number(interchange_header.control_number),
        interchange_header.requests_acknowledgment ? "1" : "0",
        interchange_header.is_test ? "T" : "P",
        std::string(1, delimiters.component)};
    edi::SegmentValues values{"ISA"};
    for (std::size_t i = 0; i < elements.size(); ++i) {
      auto element = elements.at(i);
      element.resize(isa_widths.at(i), ' ');
      values.emplace_back(std::move(element));
    }
    std::string text;
    WB_TRY(edi::write_segment(text, values,
                              {.element = delimiters.element, .terminator = delimiters.terminator}));
    return text;
  }

  edi::SegmentValues build_group_segment(const edi::GroupHeader& group,
                                         const edi::InterchangeHeader& interchange_header,
                                         const std::string& control_number) const override {
    // The date includes the century from version 4010 on.
    const auto date = edi::format_date_digits(interchange_header.time).substr(group.version < "004" ? 2 : 0);
    return {"GS",           group.functional_id,
            group.sender,   group.receiver,
            date,           edi::format_time_digits(interchange_header.time),
            control_number, "X",
            group.version};
  }

  std::vector<edi::PendingAck> list_pending_acks(const edi::Interchange& received,
                                                 AckMode mode) const override {
    return x12::list_pending_acks(received, mode);
  }

  Status write_acknowledgment(const edi::PendingAck& pending_ack, const edi::Interchange& received,
                              const edi::InterchangeHeader& header_template, Sink& sink) const override {
    return x12::write_acknowledgment(pending_ack, received, header_template, sink);
  }

  void parse_ack_segment(const Segment& segment, edi::AckReports& reports) const override {
    x12::parse_ack_segment(segment, reports);
  }
};

}  // namespace

const edi::Syntax& get_syntax() {
  static const X12Syntax x12;
  return x12;
}

}  // namespace waybill::x12
