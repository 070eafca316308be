#include "protocols/mime/document.hpp"

#include "gateway/base/strings.hpp"
#include "protocols/mime/limits.hpp"
#include "protocols/mime/multipart.hpp"
#include "protocols/mime/transfer_encoding.hpp"

namespace waybill::mime {
namespace {

std::unexpected<Error> make_attachment_limit_error() {
  return fail(Code::too_large,
              "there are more attachments than the limit of " + std::to_string(limits::max_attachment_count));
}

// A range of the multipart document, or else of the one blob that all decoded parts share.
struct Attachment {
  BodyPart part;
  bool is_decoded = false;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

class AttachmentSplitter {
 public:
  explicit AttachmentSplitter(BlobStore& store) : decoded_writer_(store.create()) {}

  // `offset` is where the part starts in the multipart document.
  Status add_part(Source& source, std::uint64_t offset) {
    if (attachments_.size() == limits::max_attachment_count) return make_attachment_limit_error();
    Reader part(source);
    const auto header_block = WB_TRY(peek_header_block(part));
    WB_TRY(header_block.check_complete());
    part.skip(header_block.size);
    BodyPart body_part{ParameterizedValue::parse(header_block.fields.get("Content-Disposition")).value,
                       header_block.fields.find("Content-ID") || header_block.fields.find("Content-Location"),
                       header_block.fields.find("Content-Type").has_value(),
                       make_document(header_block.fields, {})};
    if (!is_encoded(header_block.fields)) {
      const auto size = WB_TRY(drain_source(part));
      attachments_.push_back({std::move(body_part), false, offset + header_block.size, size});
      return {};
    }
    Reader content(WB_TRY(decode_body(header_block.fields, part)));
    WB_TRY(copy(content, *decoded_writer_));
    attachments_.push_back({std::move(body_part), true, decoded_bytes_, content.get_position()});
    decoded_bytes_ += content.get_position();
    return {};
  }

  Result<std::vector<BodyPart>> finish(const Blob& multipart_content) {
    if (attachments_.empty()) return fail(Code::mime, "the multipart document has no parts");
    const auto decoded = WB_TRY(decoded_writer_->finish());
    std::vector<BodyPart> parts;
    for (auto& [part, is_decoded, offset, size] : attachments_) {
      part.document.content = (is_decoded ? decoded : multipart_content).slice(offset, size);
      parts.push_back(std::move(part));
    }
    return parts;
  }

 private:
  std::unique_ptr<BlobWriter> decoded_writer_;
  std::uint64_t decoded_bytes_ = 0;
  std::vector<Attachment> attachments_;
};

Status collect_leaves(const Document& document, int depth, BlobStore& store, std::vector<Document>& leaves) {
  const auto type = ParameterizedValue::parse(document.content_type).value;
  if (!type.starts_with("multipart/") || type == "multipart/signed" || type == "multipart/encrypted" ||
      type == "multipart/report") {
    if (leaves.size() == limits::max_attachment_count) return make_attachment_limit_error();
    leaves.push_back(document);
    return {};
  }
  WB_TRY(check_nesting_depth(depth));
  for (const auto& part : WB_TRY(split_multipart(document, store)))
    WB_TRY(collect_leaves(part.document, depth + 1, store, leaves));
  return {};
}

}  // namespace

Status check_nesting_depth(int depth) {
  if (depth < limits::max_mime_nesting_depth) return {};
  return fail(Code::too_large, "its parts are nested deeper than the limit of " +
                                   std::to_string(limits::max_mime_nesting_depth));
}

Document make_document(const Fields& headers, Blob content) {
  const auto type = escape_unprintable(unfold_header(headers.find("Content-Type").value_or("")));
  return {std::move(content), type.empty() ? std::string(unknown_content_type) : type,
          get_file_name(headers)};
}

Result<Fields> make_content_headers(const Document& document) {
  const auto type = trim(document.content_type);
  WB_TRY(check_header("Content-Type", type));
  Fields headers{{"Content-Type", std::string(type.empty() ? unknown_content_type : type)}};
  if (const auto name = sanitize_file_name(document.file_name); !name.empty()) {
    headers.add("Content-Disposition", format_content_disposition(name));
  }
  return headers;
}

Result<std::vector<BodyPart>> split_multipart(const Document& document, BlobStore& store) {
  const auto type = ParameterizedValue::parse(document.content_type);
  Reader body(document.content.open());
  MultipartReader parts(body, type);
  AttachmentSplitter splitter(store);
  while (WB_TRY(parts.next_part())) WB_TRY(splitter.add_part(parts, body.get_position()));
  // A part after the closing boundary would otherwise be skipped as the epilogue.
  if (MultipartReader(body, type).next_part().value_or(false))
    return fail(Code::mime, "the multipart document has a part after its closing boundary");
  return splitter.finish(document.content);
}

Result<std::vector<Document>> split_attachments(const Document& document, BlobStore& store) {
  std::vector<Document> leaves;
  WB_TRY(collect_leaves(document, 0, store, leaves));
  return leaves;
}

Result<Document> join_attachments(const std::vector<Document>& parts, BlobStore& store) {
  if (parts.empty()) return fail(Code::mime, "there are no attachments to join");
  if (parts.size() > limits::max_attachment_count) return make_attachment_limit_error();
  const auto boundary = generate_boundary();
  const auto writer = store.create();
  std::string root_type;
  for (const auto& part : parts) {
    auto headers = WB_TRY(make_content_headers(part));
    if (&part == parts.data()) root_type = get_content_type(headers).value;
    headers.add("Content-Transfer-Encoding", "binary");
    WB_TRY(writer->write("--" + boundary + "\r\n" + format_header_block(headers)));
    WB_TRY(copy(*part.content.open(), *writer));
    WB_TRY(writer->write("\r\n"));
  }
  WB_TRY(writer->write("--" + boundary + "--\r\n"));
  auto content = WB_TRY(writer->finish());
  return Document{
      std::move(content),
      "multipart/related; boundary=" + quote_string(boundary) + "; type=" + quote_string(root_type), ""};
}

}  // namespace waybill::mime
