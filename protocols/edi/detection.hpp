#pragma once

#include "protocols/edi/syntax.hpp"

// Recognises EDI by its first bytes, also in the encodings that the scanner cannot read.
namespace waybill::edi {

// Whether a document is meant to be an interchange of this syntax.
Result<bool> starts_interchange(Source& source, const Syntax& syntax);
// Whether it is meant to be sets without an envelope, as EDI or as JSON.
Result<bool> starts_unenveloped_sets(Source& source, const Syntax& syntax);
// Fails with Code::edi_envelope if the scanner is at UTF-16, UTF-32 or EBCDIC text.
Status check_encoding(Scanner& scanner);

}  // namespace waybill::edi
