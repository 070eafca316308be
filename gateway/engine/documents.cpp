#include "gateway/engine/documents.hpp"

#include "gateway/base/read_ahead.hpp"
#include "gateway/engine/trading_index.hpp"
#include "protocols/cms/digest.hpp"

namespace waybill::engine {
namespace {

class HashingSource final : public Source {
 public:
  explicit HashingSource(Source& inner) : inner_(inner) {}

  Result<std::string_view> next() override {
    const auto chunk = WB_TRY(inner_.next());
    WB_TRY(hasher.write(chunk));
    return chunk;
  }

  cms::Hasher hasher{Digest::sha256};

 private:
  Source& inner_;
};

}  // namespace

Result<HashedDocument> store_and_hash(Source& body, std::string content_type, std::string_view file_name,
                                      BlobStore& store) {
  HashingSource hashing_source(body);
  ReadAheadSource read_ahead(hashing_source);
  auto content = WB_TRY(store.write_blob(read_ahead));
  return HashedDocument{{std::move(content), std::move(content_type), mime::sanitize_file_name(file_name)},
                        to_hex(hashing_source.hasher.finish())};
}

Result<HashedDocument> store_and_hash(mime::Document document) {
  const auto digest = WB_TRY(
      cms::compute_digest(Digest::sha256, *ReadAheadSource::wrap(document.content.to_stream()).open()));
  return HashedDocument{std::move(document), to_hex(digest)};
}

Result<mime::Document> load_document(const StoredDocument& document, ConversationStore& conversation_store) {
  auto content = WB_TRY(conversation_store.load_blob(document.content));
  return mime::Document{std::move(content), document.content_type, document.file_name};
}

Result<std::vector<mime::Document>> split_and_validate(const mime::Document& document,
                                                       const ResolvedAgreement& resolved,
                                                       const std::string& xsd, BlobStore& store) {
  auto parts = WB_TRY(mime::split_attachments(document, store));
  if (parts.empty()) return fail(Code::mime, "the multipart document has no parts");
  if (!xsd.empty()) {
    const auto schema = WB_TRY(resolved.trading_index->get_schema(xsd));
    WB_TRY(schema.validate(*parts.front().content.open()));
  }
  return parts;
}

Status compute_parts_digest(HashedDocument& hashed_document, const std::vector<mime::Document>& parts) {
  if (parts.front().content.get_ref() == hashed_document.document.content.get_ref()) return {};
  std::string digests;
  for (const auto& part : parts) digests += WB_TRY(cms::compute_digest(Digest::sha256, *part.content.open()));
  hashed_document.parts_sha256 = to_hex(cms::compute_digest(Digest::sha256, digests));
  return {};
}

std::vector<StoredDocument> to_stored_parts(const std::vector<mime::Document>& parts,
                                            std::vector<Blob>& blobs) {
  std::vector<StoredDocument> stored;
  for (const auto& part : parts) {
    stored.push_back({part.content.get_ref(), part.content_type, part.file_name});
    blobs.push_back(part.content);
  }
  return stored;
}

Result<Leg> validate_reply(const Conversation& request, const ResolvedAgreement& resolved,
                           HashedDocument reply, Leg leg, BlobStore& store) {
  const auto parts = WB_TRY(
      split_and_validate(reply.document, resolved,
                         get_response_schema(request, resolved, leg.decline_reason.has_value()), store));
  WB_TRY(compute_parts_digest(reply, parts));
  leg.document = reply.to_stored_document();
  return leg;
}

const std::string& get_response_schema(const Conversation& request, const ResolvedAgreement& resolved,
                                       bool is_declined) {
  static const std::string empty_schema;
  const auto operation = resolved.find_operation(request.operation);
  return operation && !is_declined ? (*operation)->response_schema : empty_schema;
}

Result<std::optional<Error>> parse_decline_reason(const std::string& code, const std::string& message) {
  if (code.empty() || code == "200") return std::nullopt;
  const auto number = parse_integer(code).value_or(0);
  if (number < 400 || number > 499) {
    return fail(Code::bad_request,
                "the statusCode of a response is 200, or from 400 to 499 to decline; not " + quote(code));
  }
  return Error{static_cast<Code>(number),
               message.empty() ? "declined by the responder" : escape_unprintable(message)};
}

}  // namespace waybill::engine
