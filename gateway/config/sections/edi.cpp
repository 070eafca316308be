#include <fmt/core.h>

#include <algorithm>

#include "gateway/config/sections/sections.hpp"
#include "gateway/model/edi_settings.hpp"

namespace waybill::config {
namespace {

// Limited because a batch's conversation lists all of its requests.
constexpr int max_batch_count = 5000;
constexpr std::int64_t max_edi_control_number = 999'999'999;

Validator make_edi_code_validator(std::size_t min_chars, std::size_t max_chars, bool allows_letters,
                                  const std::string& example) {
  return [=](std::string_view text) -> Result<std::string> {
    const auto is_allowed = [&](char c) {
      return (c >= '0' && c <= '9') || (allows_letters && c >= 'A' && c <= 'Z');
    };
    if (text.size() >= min_chars && text.size() <= max_chars && std::ranges::all_of(text, is_allowed))
      return std::string(text);
    return make_config_error(quote(text) + " does not fit here", "write it like " + example);
  };
}

// Non-printable delimiters are given as `newline` or in hexadecimal.
void read_delimiter(Reader& reader, std::string_view key, char& target) {
  std::string text;
  const auto parse_delimiter = [&](std::string_view input) -> Result<std::string> {
    const auto code = input.starts_with("0x") && input.size() == 4
                          ? std::strtol(std::string(input).c_str(), nullptr, 16)
                      : input == "newline" && key == "terminator" ? '\n'
                      : input.size() == 1                         ? input.front()
                                                                  : 0;
    constexpr long first_separator = 0x1c;
    const bool is_valid =
        (code == '\n' && key == "terminator") ||
        (code >= first_separator && code < 0x7f && code != ' ' && std::isalnum(static_cast<int>(code)) == 0);
    if (!is_valid)
      return make_config_error(quote(input) + " cannot be a delimiter", R"(give one such as "~" or 0x1d)");
    target = static_cast<char>(code);
    return std::string(input);
  };
  reader.read_string(key, text, parse_delimiter);
}

void read_delimiters(Reader& reader, Delimiters& delimiters, bool is_x12) {
  read_delimiter(reader, "element", delimiters.element);
  read_delimiter(reader, "component", delimiters.component);
  read_delimiter(reader, "repetition", delimiters.repetition);
  read_delimiter(reader, "terminator", delimiters.terminator.front());
  if (!is_x12) read_delimiter(reader, "release", delimiters.release);
  std::string characters{delimiters.element, delimiters.repetition, delimiters.release,
                         delimiters.terminator.front()};
  characters += delimiters.component == 0 ? ":>" : std::string(1, delimiters.component);
  if (std::set(characters.begin(), characters.end()).size() < characters.size())
    reader.report_error("", "two delimiters are the same, counting the defaults",
                        "give each its own character");
}

EdiBatching read_batching(Reader& reader) {
  EdiBatching batching;
  reader.read_integer("count", batching.max_count, 1, max_batch_count);
  std::string time_of_day;
  reader.read_string("at", time_of_day, [&](std::string_view text) -> Result<std::string> {
    const auto time = parse_time(fmt::format("1970-01-01T{}:00", text));
    if (!time)
      return make_config_error(quote(text) + " is not a time of day", R"(write it like "17:30", in UTC)");
    batching.offset = std::chrono::floor<Duration>(time->time_since_epoch());
    batching.interval = std::chrono::days(1);
    return std::string(text);
  });
  reader.read_duration("every", batching.interval);
  return batching;
}

KeyRule read_key_rule(Reader& reader) {
  constexpr int max_position = 99;
  KeyRule rule;
  reader.require_key("name", "say what it is, such as order");
  reader.read_string("name", rule.name, validate_name);
  reader.read_string("type", rule.type, make_edi_code_validator(3, 6, true, "850 or ORDERS"));
  reader.require_key("segment", "give its tag, such as REF");
  reader.read_string("segment", rule.segment, make_edi_code_validator(2, 3, true, "REF"));
  reader.read_integer("element", rule.element, 1, max_position);
  reader.read_integer("component", rule.component, 1, max_position);
  reader.read_string("qualifier", rule.qualifier);
  return rule;
}

void read_x12_settings(Reader& reader, EdiSettings& settings) {
  reader.read_enum("acknowledge", settings.ack_mode);
  reader.read_string("version", settings.version, make_edi_code_validator(5, 5, false, R"("00401")"));
  reader.read_string("group_version", settings.group_version,
                     make_edi_code_validator(6, 12, true, R"("004010")"));
  reader.read_string("group_sender", settings.group_sender, make_ascii_validator(15));
  reader.read_string("group_receiver", settings.group_receiver, make_ascii_validator(15));
  reader.read_bool("request_ta1", settings.request_ta1);
  reader.read_section("functional_ids", [&](Reader& ids_reader) {
    for (const auto& type : ids_reader.list_keys())
      ids_reader.read_string(type, settings.functional_ids[type], make_edi_code_validator(2, 2, true, "PO"));
  });
}

void read_edifact_settings(Reader& reader, EdiSettings& settings) {
  reader.read_enum("acknowledge", settings.ack_mode, make_choice_validator({"auto", "none"}));
  reader.read_string("version", settings.version, make_choice_validator({"1", "2", "3", "4"}));
  reader.read_string("character_set", settings.character_set,
                     make_choice_validator({"UNOA", "UNOB", "UNOC", "UNOW", "UNOY"}));
}

void read_edi_settings(Reader& reader, EdiSettings& settings, bool is_x12) {
  (is_x12 ? read_x12_settings : read_edifact_settings)(reader, settings);
  reader.read_enum("deliver", settings.delivery_mode);
  reader.read_enum("duplicates", settings.duplicate_check);
  reader.read_duration("expect_within", settings.ack_timeout, Duration::zero());
  reader.read_bool("test", settings.is_test);
  reader.read_integer("first_control_number", settings.first_control_number, 1, max_edi_control_number);
  reader.read_section("delimiters", [&](Reader& section_reader) {
    read_delimiters(section_reader, settings.delimiters, is_x12);
  });
  reader.read_section("batch",
                      [&](Reader& section_reader) { settings.batch = read_batching(section_reader); });
  reader.read_list(
      "keys", [&](Reader& section_reader) { settings.key_rules.push_back(read_key_rule(section_reader)); });
}

}  // namespace

void read_edi(Reader& reader, const AgreementParties& parties, Agreement& agreement) {
  const bool is_x12 = agreement.standard == x12_standard;
  if (!is_x12 && agreement.standard != edifact_standard) {
    if (reader.has_key("edi"))
      reader.report_error("edi", "only an EDI agreement has this",
                          "set `standard` to EDI-X12 or EDI-EDIFACT");
    return reader.allow_keys({"edi"});
  }
  for (const auto* party : std::initializer_list<const Party*>{parties.host, parties.partner}) {
    if (party == nullptr || (is_x12 ? party->x12 : party->edifact)) continue;
    reader.report_error(
        "standard", fmt::format("{} has no `{}` identity", quote(party->name), is_x12 ? "x12" : "edifact"),
        "give it one, like {qualifier: ZZ, id: ACME}");
  }
  if (reader.has_key("operations"))
    reader.report_error("operations", "the operation of an EDI document is read from its envelope",
                        "remove this");
  EdiSettings settings{
      .group_version = is_x12 ? "004010" : "",
      .delimiters = is_x12 ? Delimiters{'*', 0, '^', 0, "~"} : Delimiters{'+', ':', '*', '?', "'"}};
  // Without a `receive` transport no acknowledgment can arrive, so none is expected by default.
  if (agreement.receive.empty()) settings.ack_timeout = Duration::zero();
  reader.read_section("edi", [&](Reader& edi_reader) { read_edi_settings(edi_reader, settings, is_x12); });
  agreement.edi = std::make_shared<const EdiSettings>(std::move(settings));
}

}  // namespace waybill::config
