#pragma once

#include <string>
#include <string_view>

#include "gateway/base/result.hpp"

namespace waybill::formats {

// Encodes binary data for JSON and XML: base64, on one line.
std::string encode_opaque(std::string_view bytes);
// White space is skipped.
Result<std::string> decode_opaque(std::string_view text);

}  // namespace waybill::formats
