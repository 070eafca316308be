#pragma once

#include <string>
#include <string_view>

#include "gateway/base/stream.hpp"

// Base64 encoding and decoding.
namespace waybill::mime {

// On one line.
std::string to_base64(std::string_view bytes);
// In lines of 76 characters, each with its CRLF.
std::string to_base64_lines(std::string_view bytes);
Stream to_base64_lines(Stream bytes);
// Accepts whitespace and missing padding. Fails with Code::mime.
Result<std::string> from_base64(std::string_view text);

}  // namespace waybill::mime
