#include "gateway/config/variables.hpp"

#include <algorithm>
#include <cstdlib>

namespace waybill::config {
namespace {

// `text` follows a "${".
Result<std::string> parse_variable_name(std::string_view text) {
  const auto end = text.find('}');
  const auto name = text.substr(0, end);
  const auto is_name_char = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (end == std::string_view::npos || name.empty() || !std::ranges::all_of(name, is_name_char)) {
    return fail(Code::configuration,
                "${ does not start a variable here; write ${NAME}, or $${ for a plain ${");
  }
  return std::string(name);
}

}  // namespace

Result<std::string> expand_variables(std::string_view text, bool environment_allowed) {
  std::string result;
  for (auto position = text.find("${"); position != std::string_view::npos; position = text.find("${")) {
    const auto before = text.substr(0, position);
    result += before;
    text.remove_prefix(position + 2);
    if (before.ends_with('$')) {
      result += '{';
      continue;
    }
    if (!environment_allowed) {
      return fail(Code::configuration,
                  "the gateway does not read variables from its own environment; use `waybill apply`, give "
                  "the value itself, or write $${ for a plain ${");
    }
    const auto name = WB_TRY(parse_variable_name(text));
    const char* value = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): Waybill sets none.
    if (value == nullptr) {
      return fail(Code::configuration,
                  "the environment variable " + name + " is not set; export it, or write the value here");
    }
    result += value;
    text.remove_prefix(name.size() + 1);
  }
  return result.append(text);
}

std::string escape_variables(std::string_view text) {
  std::string result;
  for (auto position = text.find("${"); position != std::string_view::npos; position = text.find("${")) {
    result.append(text.substr(0, position)).append("$${");
    text.remove_prefix(position + 2);
  }
  return result.append(text);
}

}  // namespace waybill::config
