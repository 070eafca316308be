#pragma once

#include "protocols/mime/document.hpp"

// Documents as the attachments of a mail.
namespace waybill::mail {

// Builds a multipart body of ASCII in short lines. With `body_text` it is a multipart/mixed mail with that
// text; otherwise it is multipart/related (RFC 6362).
Result<mime::Document> build_multipart_body(const std::vector<mime::Document>& documents,
                                            std::string_view body_text, BlobStore& store);

// Whether a part is shown as the text of its mail: it has a type of formatted text, and no file name.
bool is_body_text(const mime::Document& part);

}  // namespace waybill::mail
