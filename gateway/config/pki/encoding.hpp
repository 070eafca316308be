#pragma once

#include <optional>
#include <string>
#include <string_view>

// Base64 for binary values in the configuration.
namespace waybill::config {

std::string to_base64(std::string_view bytes);
// White space is skipped.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace waybill::config
