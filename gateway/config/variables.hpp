#pragma once

#include <string>
#include <string_view>

#include "gateway/base/result.hpp"

namespace waybill::config {

// Replaces ${NAME} with the environment variable's value, and $${ with ${. Errors contain only the variable's
// name.
Result<std::string> expand_variables(std::string_view text, bool environment_allowed);
// The inverse of expand_variables(): replaces ${ with $${.
std::string escape_variables(std::string_view text);

}  // namespace waybill::config
