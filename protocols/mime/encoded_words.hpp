#pragma once

#include <string>
#include <string_view>

#include "gateway/base/fields.hpp"

// Non-ASCII text in headers (RFC 2047 and 2231).
namespace waybill::mime {

// Plain ASCII is unchanged. Any printable text round-trips through decode_words().
std::string encode_words(std::string_view text);
// Returns UTF-8, which may contain control characters.
std::string decode_words(std::string_view value);
// Returns the parameter that is written as `name*` or in numbered sections; empty if it is absent.
std::string get_extended_parameter(const Fields& parameters, std::string_view name);
// `name="value"` where that is safe, or else `name*=UTF-8''value`.
std::string write_parameter(std::string_view name, std::string_view value);
// Returns the addresses of a From or To header, without display names, in lower case.
std::vector<std::string> parse_addresses(const std::string& value);

}  // namespace waybill::mime
