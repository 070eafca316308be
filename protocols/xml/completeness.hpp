#pragma once

#include "gateway/base/stream.hpp"

// Detects truncated XML documents.
namespace waybill::xml {

// Whether `document` is well-formed as far as it goes, but ends before its root element does. Streams.
Result<bool> is_truncated(Source& document);

}  // namespace waybill::xml
