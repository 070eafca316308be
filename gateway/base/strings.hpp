#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// String utilities.
namespace waybill {

// Case conversion and comparison are ASCII-only.
bool iequals(std::string_view a, std::string_view b);
std::string to_lowercase(std::string_view text);
std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string to_hex(std::string_view bytes);

// Returns nullopt unless all of `text` is a decimal integer.
std::optional<std::int64_t> parse_integer(std::string_view text);

// Escapes untrusted text for a log, a terminal, JSON or the database: control characters and invalid UTF-8
// bytes become \xNN.
std::string escape_unprintable(std::string_view text);
bool is_printable(std::string_view text);
// Escapes, truncates and quotes `text`, for error messages.
std::string quote(std::string_view text);

// Letters, digits, '.', '_' and '-', starting with a letter or digit: safe in a URL, a path and a subject.
bool is_valid_name(std::string_view text);

}  // namespace waybill
