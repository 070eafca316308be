#pragma once

#include <string>
#include <vector>

#include "protocols/mime/document.hpp"

// Finds the documents in the body of a received mail.
namespace waybill::mail {

// How an attached mail (message/rfc822) or TNEF file (winmail.dat) is handled.
enum class Containers { unwrap, keep };

struct ExtractedAttachments {
  std::vector<mime::Document> documents;
  // Describes each part that is not among `documents`, such as "text/html, 120 bytes".
  std::vector<std::string> omitted_parts;
};

// Every part at any depth is a document, except body text and the inline images of an HTML body. Fails with
// Code::mime, Code::decrypt or Code::too_large if a part cannot be unwrapped.
Result<ExtractedAttachments> extract_attachments(const mime::Document& body, Containers containers,
                                                 BlobStore& store);

}  // namespace waybill::mail
