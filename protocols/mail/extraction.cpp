#include "protocols/mail/extraction.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "gateway/base/strings.hpp"
#include "protocols/mail/attachments.hpp"
#include "protocols/mail/tnef.hpp"
#include "protocols/mime/headers.hpp"
#include "protocols/mime/limits.hpp"
#include "protocols/mime/transfer_encoding.hpp"

namespace waybill::mail {
namespace {

std::string get_media_type(const mime::Document& document) {
  return mime::ParameterizedValue::parse(document.content_type).value;
}

Result<std::string> read_prefix(const Blob& content) {
  constexpr std::uint64_t prefix_bytes = 64;
  return content.slice(0, std::min(content.size(), prefix_bytes)).read(prefix_bytes);
}

// Some EDI and XML senders give their document the type text/plain and no file name.
bool starts_like_document(std::string_view prefix) {
  const auto text = trim(prefix);
  const bool is_x12 = text.size() > 6 && text.starts_with("ISA") && text[3] == text[6] && text[4] == '0';
  return is_x12 || text.starts_with("UNA:+") || text.starts_with("UNB+") || text.starts_with("<?xml");
}

Result<bool> have_equal_content(const Blob& first, const Blob& second) {
  if (first.size() != second.size()) return false;
  const auto first_source = first.open();
  mime::Reader second_reader(second.open());
  while (true) {
    const auto chunk = WB_TRY(first_source->next());
    if (chunk.empty()) return true;
    if (!WB_TRY(second_reader.peek(chunk.size())).starts_with(chunk)) return false;
    second_reader.skip(chunk.size());
  }
}

class AttachmentExtractor {
 public:
  AttachmentExtractor(Containers containers, BlobStore& store) : containers_(containers), store_(store) {}

  // `is_in_html` is true within a multipart/related whose root is an HTML body.
  Status visit_part(const mime::BodyPart& part, int depth, bool is_in_html = false) {
    const auto& document = part.document;
    const auto type = get_media_type(document);
    if (type.starts_with("multipart/")) return visit_multipart(document, type, depth);
    const auto prefix = WB_TRY(read_prefix(document.content));
    if (containers_ == Containers::unwrap) {
      if (type == "message/rfc822" || type == "message/global") return visit_message(document.content, depth);
      if (type.ends_with("ms-tnef") || has_tnef_signature(prefix)) return visit_tnef(document.content, depth);
      WB_TRY(check_self_contained(document, type));
    }
    const bool is_text = is_body_text(document) && !(type == "text/plain" && starts_like_document(prefix));
    const bool is_inline_image = is_in_html && part.is_addressable && type.starts_with("image/");
    if (part.disposition != "attachment" && (is_text || is_inline_image)) return omit_part(document);
    if (result.documents.size() == limits::max_attachment_count) return make_limit_error();
    result.documents.push_back(document);
    return {};
  }

  ExtractedAttachments result;

 private:
  Status visit_multipart(const mime::Document& document, const std::string& type, int depth) {
    WB_TRY(mime::check_nesting_depth(depth));
    if (type == "multipart/encrypted")
      return fail(Code::decrypt, "it has a multipart/encrypted part, which cannot be decrypted");
    auto parts = WB_TRY(mime::split_multipart(document, store_));
    // The signature of a forwarded mail proves nothing here: the agreement applies to the outer mail.
    if (type == "multipart/signed" && parts.size() == 2) {
      WB_TRY(omit_part(parts.back().document));
      parts.pop_back();
    }
    const auto root_type = get_media_type(parts.front().document);
    const bool is_html = type == "multipart/related" && parts.front().document.file_name.empty() &&
                         (root_type == "text/html" || root_type == "multipart/alternative");
    const auto first_index = result.documents.size();
    for (auto& part : parts) {
      if (type == "multipart/digest" && !part.has_content_type) part.document.content_type = "message/rfc822";
      const auto part_index = result.documents.size();
      WB_TRY(visit_part(part, depth + 1, is_html));
      if (type == "multipart/alternative") WB_TRY(omit_copies(first_index, part_index));
    }
    return {};
  }

  Status visit_message(const Blob& message, int depth) {
    WB_TRY(mime::check_nesting_depth(depth));
    mime::Reader reader(message.open());
    auto header_block = WB_TRY(mime::peek_header_block(reader));
    WB_TRY(header_block.check_complete());
    if (!header_block.fields.find("Content-Type")) header_block.fields.add("Content-Type", "text/plain");
    auto content = message.slice(header_block.size, message.size() - header_block.size);
    if (mime::is_encoded(header_block.fields)) {
      reader.skip(header_block.size);
      const auto decoded = WB_TRY(mime::decode_body(header_block.fields, reader));
      content = WB_TRY(store_.write_blob(*decoded));
    }
    return visit_part({.document = mime::make_document(header_block.fields, std::move(content))}, depth + 1);
  }

  Status visit_tnef(const Blob& content, int depth) {
    WB_TRY(mime::check_nesting_depth(depth));
    const auto parts = WB_TRY(read_tnef_attachments(content, store_));
    if (parts.empty()) return omit_part({content, "application/ms-tnef", ""});
    for (const auto& part : parts) WB_TRY(visit_part(part, depth + 1, true));
    return {};
  }

  // A file with a name of its own, such as invoice.xml.p7m, is a document whatever its type.
  static Status check_self_contained(const mime::Document& document, const std::string& type) {
    if (type == "message/partial" || type == "message/external-body")
      return fail(Code::mime, "it has a " + type + " part, whose content is not in this mail");
    const bool is_named =
        !document.file_name.empty() && !to_lowercase(document.file_name).starts_with("smime.p7");
    if (type.ends_with("pkcs7-mime") && !is_named)
      return fail(Code::decrypt,
                  "it has a nested S/MIME message, which is not unwrapped; send that as the mail itself");
    return {};
  }

  // Alternatives may each carry the same attachment. Those from `first_index` to `part_index` came earlier.
  Status omit_copies(std::size_t first_index, std::size_t part_index) {
    auto& documents = result.documents;
    for (auto index = documents.size(); index-- > part_index;) {
      for (auto existing_index = first_index; existing_index < part_index; ++existing_index) {
        if (documents[existing_index].file_name != documents[index].file_name) continue;
        if (!WB_TRY(have_equal_content(documents[existing_index].content, documents[index].content)))
          continue;
        WB_TRY(omit_part(documents[index]));
        documents.erase(documents.begin() + static_cast<std::ptrdiff_t>(index));
        break;
      }
    }
    return {};
  }

  Status omit_part(const mime::Document& part) {
    if (result.omitted_parts.size() == limits::max_attachment_count) return make_limit_error();
    result.omitted_parts.push_back(fmt::format("{}{}{}, {} bytes", part.file_name,
                                               part.file_name.empty() ? "" : ", ", get_media_type(part),
                                               part.content.size()));
    return {};
  }

  static std::unexpected<Error> make_limit_error() {
    return fail(Code::too_large,
                fmt::format("there are more attachments than the limit of {}", limits::max_attachment_count));
  }

  const Containers containers_;
  BlobStore& store_;
};

}  // namespace

Result<ExtractedAttachments> extract_attachments(const mime::Document& body, Containers containers,
                                                 BlobStore& store) {
  AttachmentExtractor extractor(containers, store);
  WB_TRY(extractor.visit_part({.document = body}, 0));
  return std::move(extractor.result);
}

}  // namespace waybill::mail
