#pragma once

#include "protocols/edi/segment.hpp"

// Character set conversion for outbound EDIFACT values.
namespace waybill::edi {

// Converts a value to the encoding of an EDIFACT syntax identifier: UNOA, UNOB, UNOC, UNOW or UNOY. The value
// is read as UTF-8 if it is valid UTF-8, and otherwise as Latin-1, which only UNOC accepts.
Status encode_value(std::string& value, std::string_view character_set);

}  // namespace waybill::edi
