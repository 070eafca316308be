#include "protocols/formats/formats.hpp"

#include "protocols/formats/pairs.hpp"
#include "protocols/mime/headers.hpp"
#include "tests/fuzz/targets/support.hpp"

// The input is a map or xml message, preceded by one byte that selects the settings.
namespace waybill::fuzz {
namespace {

formats::Settings make_format_settings(unsigned selector) {
  return {.format = selector % 2 == 0 ? formats::Format::map : formats::Format::xml,
          .other_fields = static_cast<formats::OtherFields>(selector / 2 % 3),
          .translation = selector / 6 % 2 == 0 ? "" : "tpName=PARTNER"};
}

void check_format_round_trip(const formats::Content& message, formats::Format format) {
  const formats::Settings settings{.format = format};
  const auto encoded = formats::encode(message, settings);
  if (!encoded) {
    check_rejection(encoded.error());
    return;
  }
  const auto decoded = require_value(formats::decode(*encoded, settings), "what was written can be read");
  require_equal(decoded.payload, message.payload, "the payload comes back");
  // A translation map may give two fields one name.
  if (message.fields.find(formats::embedded_translation)) return;
  for (auto decoded_field = decoded.fields.begin(); const auto& [name, value] : message.fields) {
    require(decoded_field != decoded.fields.end(), "all fields come back");
    require_equal(decoded_field->first, name, "a field's name comes back");
    if (is_printable(value)) require_equal(decoded_field->second, value, "a field's value comes back");
    ++decoded_field;
  }
}

bool run_formats(std::string_view input) {
  const auto settings = make_format_settings(consume_selector_byte(input));
  const auto message = formats::decode({"orders.new", {}, std::string(input)}, settings);
  if (!message) return reject_input(message.error());
  for (const auto format : {formats::Format::map, formats::Format::xml})
    check_format_round_trip(*message, format);
  if (const auto pairs = formats::read_pairs(message->payload)) {
    const auto reparsed_pairs =
        require_value(formats::read_pairs(formats::write_pairs(*pairs)), "written pairs can be read");
    require_equal(mime::format_header_block(reparsed_pairs), mime::format_header_block(*pairs),
                  "pairs come back");
  }
  return true;
}

std::vector<std::string> make_formats_seeds() {
  using namespace std::string_literals;
  std::vector<std::string> seeds{
      "\0"s + R"({"DATA":{"$xml":"<a/>"},"n":1.5e3,"x":null,"p":{"q":[true,{"$opaque":"AA=="}]}})",
      "\0"s + R"({"TIBRV_MSG_FIELD_MAP":"a=B","B":"\u00e4","_data_":"a=1, b\\,=2"})",
      "\1<?xml version=\"1.0\"?><m xmlns:p=\"u\"><DATA><p:a "
      "b=\"&lt;\"><![CDATA[x]]></p:a></DATA><n><o>1</o></n></m>"};
  for (const unsigned selector : {0U, 1U, 4U, 5U, 6U, 11U}) {
    const formats::Content message{
        "orders.new", {{"tpName", "globex"}, {"1 ä", "a,b"}}, selector < 2 ? "\xff\x01" : "<a>\r\n</a>"};
    seeds.push_back(static_cast<char>(selector) +
                    formats::encode(message, make_format_settings(selector)).value().payload);
  }
  return seeds;
}

}  // namespace

Target make_formats_target() { return {run_formats, make_formats_seeds}; }

}  // namespace waybill::fuzz
