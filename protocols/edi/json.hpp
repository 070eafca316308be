#pragma once

#include <functional>

#include "protocols/edi/segment.hpp"

// Segments as JSON. An element is a string, a list of components, or {"repeats": [...]} of those.
namespace waybill::edi {

// Bytes that are not UTF-8 are read as Latin-1.
std::string encode_json_string(std::string_view bytes);
std::string encode_segment_json(const SegmentValues& segment);

// Accepts {"segments": [...]}, or the list alone. {"hex": "..."} denotes binary data.
Status read_json_segments(std::string_view json, const std::function<Status(SegmentValues)>& handle_segment);

}  // namespace waybill::edi
