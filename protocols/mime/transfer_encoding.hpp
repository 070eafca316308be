#pragma once

#include "gateway/base/fields.hpp"
#include "protocols/mime/reader.hpp"

// Decodes the Content-Transfer-Encoding of a body.
namespace waybill::mime {

// Whether the body under these headers needs decoding. No Content-Transfer-Encoding means binary.
bool is_encoded(const Fields& headers);
// Streams the decoded body. Fails with Code::mime, immediately or while it is read.
Result<std::unique_ptr<Source>> decode_body(const Fields& headers, Reader& body);
// As decode_body(), but reads the entire body into memory.
Result<std::string> read_body(const Fields& headers, Reader& body, std::size_t max_bytes);

}  // namespace waybill::mime
