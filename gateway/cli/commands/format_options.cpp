#include "gateway/cli/commands/format_options.hpp"

namespace waybill::cli {
namespace {

template <typename Enum>
Result<Enum> parse_enum_option(const Arguments& arguments, const std::string& option, Enum default_value) {
  const auto text = arguments.get_string(option, to_string(default_value));
  if (const auto parsed_value = parse_enum<Enum>(text)) return *parsed_value;
  return fail(Code::bad_request,
              option + " must be one of " + join_enum_names<Enum>() + ", not " + quote(text));
}

}  // namespace

std::vector<Option> append_format_options(std::vector<Option> options) {
  options.insert(options.end(),
                 {{"--format", "FORMAT", "raw, map (JSON) or xml (as for BizTalk)"},
                  {"--payload-field", "NAME", "The field of a map or xml with the payload; DATA by default"},
                  {"--other-fields", "HOW", "include (the default), exclude or pack"},
                  {"--packed-field", "NAME", "The field that pack fills; FIELDS by default"},
                  {"--field-map", "MAP", "Renames fields: property=field,..."}});
  return options;
}

Result<formats::Settings> parse_format_settings(const Arguments& arguments) {
  formats::Settings settings;
  settings.format = WB_TRY(parse_enum_option(arguments, "--format", settings.format));
  settings.other_fields = WB_TRY(parse_enum_option(arguments, "--other-fields", settings.other_fields));
  settings.payload_field = arguments.get_string("--payload-field", settings.payload_field);
  settings.packed_field = arguments.get_string("--packed-field", settings.packed_field);
  settings.translation = arguments.get_string("--field-map");
  for (const std::string option : {"--other-fields", "--payload-field", "--packed-field", "--field-map"}) {
    if (arguments.has(option) && settings.format == formats::Format::raw) {
      return fail(Code::bad_request, option + " needs --format map or --format xml");
    }
  }
  WB_TRY(formats::validate_settings(settings));
  return settings;
}

}  // namespace waybill::cli
