#pragma once

#include <string>
#include <vector>

#include "gateway/base/fields.hpp"
#include "gateway/model/blob.hpp"

// MIME documents, and the splitting and joining of multipart attachments.
namespace waybill::mime {

// A business document, free of any transfer encoding.
struct Document {
  Blob content;
  std::string content_type;
  // Decoded, without directories; empty if it has none.
  std::string file_name;
};

// Takes the content type and the file name from the entity's `headers`.
Document make_document(const Fields& headers, Blob content);
// The inverse: Content-Type, and Content-Disposition if it has a file name. Fails with Code::mime.
Result<Fields> make_content_headers(const Document& document);

struct BodyPart {
  // In lower case, such as "attachment"; empty without a Content-Disposition.
  std::string disposition;
  // It has a Content-ID or a Content-Location, by which another part can refer to it.
  bool is_addressable = false;
  bool has_content_type = true;
  Document document;
};

// Fails with Code::too_large if an entity within `depth` containers may not be opened as another.
Status check_nesting_depth(int depth);

// The direct children of a multipart document of any subtype, as ranges of it where they need no decoding.
Result<std::vector<BodyPart>> split_multipart(const Document& document, BlobStore& store);

// The leaves of a multipart document, at any depth. Any other document is its own only part, and so is a
// multipart/signed, multipart/encrypted or multipart/report, whose parts have no meaning apart.
Result<std::vector<Document>> split_attachments(const Document& document, BlobStore& store);

// The inverse: one multipart/related document (RFC 6362).
Result<Document> join_attachments(const std::vector<Document>& parts, BlobStore& store);

// The last element of a path with either kind of slash, as printable text; empty for "." and "..".
std::string sanitize_file_name(std::string_view name);
// From Content-Disposition, or else from Content-Type, in any of the encodings in use.
std::string get_file_name(const Fields& headers);
// `attachment; filename=...`, in ASCII.
std::string format_content_disposition(std::string_view file_name);

}  // namespace waybill::mime
