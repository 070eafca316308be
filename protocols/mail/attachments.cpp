#include "protocols/mail/attachments.hpp"

#include <algorithm>
#include <array>

#include "protocols/mime/base64.hpp"
#include "protocols/mime/multipart.hpp"

namespace waybill::mail {
namespace {

std::string get_document_type(const mime::Document& document) {
  return mime::ParameterizedValue::parse(document.content_type).value;
}

}  // namespace

bool is_body_text(const mime::Document& part) {
  constexpr std::array text_types{"text/plain", "text/html", "text/enriched", "text/watch-html",
                                  "text/x-amp-html"};
  return part.file_name.empty() && std::ranges::count(text_types, get_document_type(part)) > 0;
}

Result<mime::Document> build_multipart_body(const std::vector<mime::Document>& documents,
                                            std::string_view body_text, BlobStore& store) {
  const auto boundary = mime::generate_boundary();
  const auto writer = store.create();
  const auto begin_part = [&](const Fields& headers) {
    return writer->write("--" + boundary + "\r\n" + mime::format_header_block(headers));
  };
  if (!body_text.empty()) {
    WB_TRY(begin_part({{"Content-Type", "text/plain"}}));
    WB_TRY(writer->write(std::string(body_text) + "\r\n\r\n"));
  }
  for (auto document : documents) {
    if (is_body_text(document)) document.file_name = "document";
    // MIME forbids a transfer encoding on multipart and message types.
    if (get_document_type(document).starts_with("multipart/") ||
        get_document_type(document).starts_with("message/"))
      document.content_type = mime::unknown_content_type;
    auto headers = WB_TRY(mime::make_content_headers(document));
    headers.set("Content-Disposition",
                mime::format_content_disposition(mime::sanitize_file_name(document.file_name)));
    headers.add("Content-Transfer-Encoding", "base64");
    WB_TRY(begin_part(headers));
    WB_TRY(copy(*mime::to_base64_lines(document.content.to_stream()).open(), *writer));
    WB_TRY(writer->write("\r\n"));
  }
  WB_TRY(writer->write("--" + boundary + "--\r\n"));
  auto content = WB_TRY(writer->finish());
  const auto type = body_text.empty() ? "multipart/related; type=" +
                                            mime::quote_string(get_document_type(documents.front()))
                                      : "multipart/mixed";
  return mime::Document{std::move(content), type + "; boundary=" + mime::quote_string(boundary), ""};
}

}  // namespace waybill::mail
