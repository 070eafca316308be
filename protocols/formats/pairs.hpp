#pragma once

#include <string>

#include "gateway/base/fields.hpp"
#include "gateway/base/result.hpp"

namespace waybill::formats {

// Formats name=value,... in which a backslash escapes a comma, an equals sign, a space or a backslash.
std::string write_pairs(const Fields& pairs);
// Spaces around a name, and empty entries, are skipped.
Result<Fields> read_pairs(std::string_view text);

}  // namespace waybill::formats
