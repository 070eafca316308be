#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "protocols/edifact/contrl.hpp"

namespace waybill::edifact {
namespace {

using edi::Segment;
using edi::SyntaxErrors;

constexpr std::string_view min_repetition_version = "4";
constexpr std::size_t advice_size = 9;

Delimiters get_default_delimiters() { return {'+', ':', '*', '?', "'"}; }

// Reads the UNA, if there is one, and returns it.
Result<std::string> read_service_string_advice(edi::Scanner& scanner) {
  const auto prefix = scanner.peek(4 * advice_size).substr(0, 4 * advice_size);
  std::string advice;
  std::size_t offset = 0;
  for (; offset < prefix.size() && advice.size() < advice_size; ++offset) {
    // Its last character may be a line break itself, unless that only wraps the line.
    const auto following_text = trim(prefix.substr(offset, advice_size));
    const bool is_last_character = advice.size() == advice_size - 1 && following_text.starts_with('U');
    if (!edi::is_line_break(prefix[offset]) || is_last_character)
      advice += prefix.substr(offset).starts_with("\r\n") ? '\n' : prefix[offset];
  }
  auto& detected = scanner.delimiters = get_default_delimiters();
  // Character set B has control characters as its defaults.
  if (advice.starts_with("UNB\x1d")) detected = {'\x1d', '\x1f', 0, 0, "\x1c"};
  if (!advice.starts_with("UNA")) return "";
  if (advice.size() < advice_size) return fail(Code::edi_envelope, "the UNA ends before its sixth character");
  const auto space_to_null = [](char c) { return c == ' ' ? '\0' : c; };
  detected = {advice[4], advice[3], space_to_null(advice[7]), space_to_null(advice[6]), advice.substr(8)};
  if (std::set{detected.element, detected.component, detected.release, advice[8]}.size() < 4)
    return fail(Code::edi_envelope, quote(advice) + " gives one character two meanings");
  scanner.skip(offset);
  return advice;
}

edi::Syntax::Traits make_edifact_traits() {
  return {.name = "EDIFACT",
          .interchange = {"UNB", "UNZ"},
          .group = {"UNG", "UNE"},
          .set = {"UNH", "UNT"},
          .set_control_element = 1,
          .set_control_digits = 1,
          .acknowledgment_types = {"CONTRL"},
          .key_rules = {{"order", "ORDERS", "BGM", 2},
                        {"order", "ORDCHG", "BGM", 2},
                        {"order", "", "RFF", 1, 2, "ON"},
                        {"invoice", "INVOIC", "BGM", 2},
                        {"invoice", "", "RFF", 1, 2, "IV"},
                        {"shipment", "DESADV", "BGM", 2},
                        {"shipment", "", "RFF", 1, 2, "AAK"},
                        {"shipment", "", "RFF", 1, 2, "DQ"}}};
}

class EdifactSyntax final : public edi::Syntax {
 public:
  EdifactSyntax() : Syntax(make_edifact_traits()) {}

  bool is_interchange_start(std::string_view prefix) const override {
    return prefix.size() > 3 && (prefix.starts_with("UNA") || prefix.starts_with("UNB")) &&
           std::isalnum(static_cast<unsigned char>(prefix[3])) == 0 && prefix[3] != ' ';
  }

  bool is_unenveloped_set_start(std::string_view prefix) const override {
    if (prefix.starts_with("UNA") && prefix.size() > advice_size) {
      // A line break that ends the UNA has been removed.
      return trim(prefix.substr(advice_size)).starts_with("UNH") ||
             prefix.substr(advice_size - 1).starts_with("UNH");
    }
    return prefix.size() > 3 && prefix.starts_with("UNH") &&
           std::ispunct(static_cast<unsigned char>(prefix[3])) != 0;
  }

  Result<std::string> detect_delimiters(edi::Scanner& scanner) const override {
    auto advice = WB_TRY(read_service_string_advice(scanner));
    constexpr std::size_t max_prefix_bytes = 32;
    const auto prefix = edi::remove_line_breaks(scanner.peek(max_prefix_bytes).substr(0, max_prefix_bytes));
    if (Segment{prefix, &scanner.delimiters}.get_component(1, 2) < min_repetition_version)
      scanner.delimiters.repetition = 0;
    return advice;
  }

  Status detect_unenveloped_delimiters(edi::Scanner& scanner,
                                       const Delimiters& agreed_delimiters) const override {
    WB_TRY(read_service_string_advice(scanner));
    if (agreed_delimiters.repetition == 0) scanner.delimiters.repetition = 0;
    return {};
  }

  SyntaxErrors parse_header(edi::Interchange& interchange, const Segment& header) const override {
    interchange.version = header.get_component(1, 2);
    interchange.sender = {header.get_component(2, 2), header.get_component(2)};
    interchange.receiver = {header.get_component(3, 2), header.get_component(3)};
    interchange.control_number = header.get_element(5);
    interchange.is_test = header.get_component(11) == "1";
    return edi::find_missing_elements(header, {1, 2, 3, 4, 5});
  }

  SyntaxErrors parse_header(edi::Group& group, const Segment& header) const override {
    group.functional_id = header.get_component(1);
    group.control_number = header.get_element(5);
    group.version = header.get_component(7) + header.get_component(7, 2);
    return edi::find_missing_elements(header, {5});
  }

  SyntaxErrors parse_header(edi::TransactionSet& set, const Segment& header) const override {
    set.control_number = header.get_element(1);
    set.type = header.get_component(2);
    set.version = header.get_component(2, 2) + header.get_component(2, 3);
    set.identifier = header.get_raw_element(2);
    return set.type.empty() || set.control_number.empty() ? edi::find_missing_elements(header, {1, 2})
                                                          : SyntaxErrors();
  }

  edi::InterchangeHeader make_interchange_header(const EdiSettings& settings,
                                                 std::string_view /*group_version*/,
                                                 std::string_view version) const override {
    edi::InterchangeHeader interchange_header{
        .version = std::string(version.empty() ? "3" : version),
        .character_set = settings.character_set,
        .delimiters = settings.delimiters,
        .is_test = settings.is_test,
        .requests_acknowledgment = settings.ack_timeout > Duration::zero()};
    if (interchange_header.version < min_repetition_version) interchange_header.delimiters.repetition = 0;
    return interchange_header;
  }

  Result<std::optional<edi::GroupHeader>> make_group_header(const edi::TransactionSet& /*set*/,
                                                            const EdiSettings& /*terms*/,
                                                            const edi::InterchangeHeader& /*heading*/,
                                                            const std::string& /*version*/) const override {
    return std::nullopt;
  }

  std::string format_control_number(std::int64_t number) const override {
    return std::to_string(edi::wrap_control_number(number));
  }

  Result<std::string> format_interchange_header(
      const edi::InterchangeHeader& interchange_header) const override {
    const auto& delimiters = interchange_header.delimiters;
    const auto null_to_space = [](char c) { return c == 0 ? ' ' : c; };
    auto text = fmt::format("UNA{}{}.{}{}{}", delimiters.component, delimiters.element,
                            null_to_space(delimiters.release), null_to_space(delimiters.repetition),
                            delimiters.terminator);
    const auto make_party_element = [](const EdiIdentity& identity) {
      return edi::Element::from_components({identity.id, identity.qualifier});
    };
    const auto date = edi::format_date_digits(interchange_header.time)
                          .substr(interchange_header.version < min_repetition_version ? 2 : 0);
    WB_TRY(edi::write_segment(
        text,
        {"UNB", edi::Element::from_components({interchange_header.character_set, interchange_header.version}),
         make_party_element(interchange_header.sender), make_party_element(interchange_header.receiver),
         edi::Element::from_components({date, edi::format_time_digits(interchange_header.time)}),
         format_control_number(interchange_header.control_number), "", "", "",
         interchange_header.requests_acknowledgment ? "1" : "", "", interchange_header.is_test ? "1" : ""},
        delimiters));
    return text;
  }

  edi::SegmentValues build_group_segment(const edi::GroupHeader& group,
                                         const edi::InterchangeHeader& /*heading*/,
                                         const std::string& control_number) const override {
    return {"UNG", group.functional_id, group.sender, group.receiver, "", control_number};
  }

  std::vector<edi::PendingAck> list_pending_acks(const edi::Interchange& received,
                                                 AckMode mode) const override {
    if (mode == AckMode::none || contains_only_acks(received)) return {};
    return {{"CONTRL"}};
  }

  Status write_acknowledgment(const edi::PendingAck& /*which*/, const edi::Interchange& received,
                              const edi::InterchangeHeader& header_template, Sink& sink) const override {
    return write_contrl(received, header_template, sink);
  }

  void parse_ack_segment(const Segment& segment, edi::AckReports& reports) const override {
    read_contrl(segment, reports);
  }
};

}  // namespace

const edi::Syntax& get_syntax() {
  static const EdifactSyntax edifact;
  return edifact;
}

}  // namespace waybill::edifact
