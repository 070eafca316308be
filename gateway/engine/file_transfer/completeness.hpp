#pragma once

#include "gateway/base/stream.hpp"

namespace waybill::engine {

// Whether a file visibly ends too early: inside an X12 or EDIFACT interchange, an XML root element or an
// OpenPGP message, or before its first byte although the extension of `file_name` names one of these formats.
// False for any other content, including malformed content that more bytes would not repair.
Result<bool> is_visibly_incomplete(const Stream& content, std::string_view file_name);

}  // namespace waybill::engine
