#pragma once

#include "gateway/engine/context.hpp"
#include "protocols/mime/document.hpp"

// Stores, hashes, validates and loads documents.
namespace waybill::engine {

// A document that is ready to be committed.
struct HashedDocument {
  mime::Document document;
  std::string sha256;
  std::string parts_sha256;

  StoredDocument to_stored_document() const {
    return {document.content.get_ref(), document.content_type, document.file_name, sha256, parts_sha256};
  }
};

// Stores and hashes in one pass.
Result<HashedDocument> store_and_hash(Source& body, std::string content_type, std::string_view file_name,
                                      BlobStore& store);
Result<HashedDocument> store_and_hash(mime::Document document);
Result<mime::Document> load_document(const StoredDocument& document, ConversationStore& conversation_store);

// Returns the attachments of `document`, or the document itself. Validates the first against `xsd`, unless
// that is empty.
Result<std::vector<mime::Document>> split_and_validate(const mime::Document& document,
                                                       const ResolvedAgreement& resolved,
                                                       const std::string& xsd, BlobStore& store);
// Senders choose a new MIME boundary for each attempt, so a multipart document is identified by its parts.
Status compute_parts_digest(HashedDocument& hashed_document, const std::vector<mime::Document>& parts);
// Appends the content of each part to `blobs`, for the commit.
std::vector<StoredDocument> to_stored_parts(const std::vector<mime::Document>& parts,
                                            std::vector<Blob>& blobs);

// Validates the partner's `reply` to `request`, and returns `leg` with it as the document.
Result<Leg> validate_reply(const Conversation& request, const ResolvedAgreement& resolved,
                           HashedDocument reply, Leg leg, BlobStore& store);
// The XSD for a response. Empty if `is_declined`, because such a response is not validated.
const std::string& get_response_schema(const Conversation& request, const ResolvedAgreement& resolved,
                                       bool is_declined);

// Parses a response's statusCode and statusMsg. Returns nullopt for 200, and otherwise the reason for
// declining.
Result<std::optional<Error>> parse_decline_reason(const std::string& code, const std::string& message);

}  // namespace waybill::engine
