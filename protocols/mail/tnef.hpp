#pragma once

#include <string_view>
#include <vector>

#include "protocols/mime/document.hpp"

// TNEF, the container in which Outlook and Exchange send attachments as winmail.dat.
namespace waybill::mail {

bool has_tnef_signature(std::string_view prefix);

// An attached Outlook item is returned as a TNEF document of its own. Fails with Code::mime if `content` is
// truncated or corrupt, or has an attachment that is neither a file nor such an item.
Result<std::vector<mime::BodyPart>> read_tnef_attachments(const Blob& content, BlobStore& store);

}  // namespace waybill::mail
