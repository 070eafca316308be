#pragma once

#include "gateway/base/fields.hpp"
#include "gateway/base/stream.hpp"

// Detects the standard of a request whose publisher did not specify one.
namespace waybill::engine {

class Context;

// EDI-X12 or EDI-EDIFACT by the first bytes of `body`. EZComm for other content, or if the operationID in
// `fields` is not one of EDI.
Result<std::string> detect_standard(const Fields& fields, const Stream& body);
// Likewise, but EZComm unless the host and the partner in `fields` can send under the detected standard.
Result<std::string> select_standard(const Context& context, const Fields& fields, const Stream& body);

}  // namespace waybill::engine
