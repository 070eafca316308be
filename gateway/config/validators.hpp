#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "gateway/base/enum_names.hpp"
#include "gateway/base/result.hpp"

// Validators for scalar configuration values.
namespace waybill::config {

// Validates a value and returns its canonical form. An error message has the form "reason; remedy".
using Validator = std::function<Result<std::string>(std::string_view)>;
using StringList = std::vector<std::string>;

inline std::unexpected<Error> make_config_error(const std::string& reason, const std::string& remedy) {
  return fail(Code::configuration, reason + "; " + remedy);
}

// Ignores letter case, hyphens and underscores. `synonyms` maps other spellings to one of `choices`.
Validator make_choice_validator(StringList choices, std::map<std::string, std::string> synonyms = {});

template <typename Enum>
StringList list_enum_choices() {
  const auto names = get_enum_names(Enum{});
  return {names.begin(), names.end()};
}

// Error messages never contain the URL, which may include a password.
Validator make_url_validator(StringList schemes);
Result<std::string> validate_proxy_url(std::string_view text);

Result<std::string> validate_name(std::string_view text);
Result<std::string> validate_installation_name(std::string_view text);
Result<std::string> validate_as2_id(std::string_view text);
Validator make_ascii_validator(std::size_t max_chars);
// For `tls`: "required" or "off".
Result<std::string> validate_tls_mode(std::string_view text);

// Returns `did you mean "x"?` for the nearest candidate, or `fallback` if none is near.
std::string suggest_correction(std::string_view keyword, const StringList& candidates,
                               const std::string& fallback);

}  // namespace waybill::config
