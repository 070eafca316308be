#pragma once

#include <string>

namespace waybill::formats {

// Encodes UTF-8 text as an XML element name, as .NET does: an invalid character becomes _xHHHH_.
std::string to_element_name(std::string_view text);
std::string from_element_name(std::string_view name);

}  // namespace waybill::formats
