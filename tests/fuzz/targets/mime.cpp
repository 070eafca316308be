#include "protocols/mail/attachments.hpp"
#include "protocols/mail/delivery_report.hpp"
#include "protocols/mail/extraction.hpp"
#include "protocols/mail/headers.hpp"
#include "protocols/mime/base64.hpp"
#include "protocols/mime/encoded_words.hpp"
#include "protocols/mime/limits.hpp"
#include "protocols/mime/multipart.hpp"
#include "protocols/mime/transfer_encoding.hpp"
#include "tests/fuzz/targets/support.hpp"

// The input is a MIME entity, such as a mail.
namespace waybill::fuzz {
namespace {

// Returns the entity's headers, followed by its decoded body or its parts.
Result<std::string> read_entity(Source& source) {
  mime::Reader reader(source);
  const auto header_block = WB_TRY(mime::peek_header_block(reader));
  WB_TRY(header_block.check_complete());
  reader.skip(header_block.size);
  auto summary = mime::format_header_block(header_block.fields);
  const auto type = mime::get_content_type(header_block.fields);
  if (!type.value.starts_with("multipart/"))
    return summary + WB_TRY(mime::read_body(header_block.fields, reader, SIZE_MAX));
  for (mime::MultipartReader parts(reader, type);;) {
    const bool has_next_part = WB_TRY(parts.next_part());
    if (!has_next_part) return summary;
    summary += "|part|" + WB_TRY(read_all(parts, SIZE_MAX));
  }
}

std::string read_entity_in_chunks(std::string_view input, std::size_t chunk_size) {
  ChunkedSource source(input, chunk_size);
  const auto summary = read_entity(source);
  return summary ? *summary : check_rejection(summary.error());
}

void check_header_values(const Fields& headers, std::string_view body) {
  const auto subject = headers.get("Subject");
  if (is_printable(subject))
    require_equal(mime::decode_words(mime::encode_words(subject)), subject, "encoded words come back");
  require(is_printable(mail::get_subject_value(subject, "operationID")), "a subject's value is printable");
  mime::parse_addresses(headers.get("To"));
  mail::is_automatic_reply(headers);
  if (const auto bounce = mail::read_bounce(headers, body))
    require(is_printable(bounce->reason), "a bounce's reason is printable");
}

void check_attachments(const std::vector<mime::Document>& parts) {
  for (const auto& part : parts) {
    const auto& name = part.file_name;
    require(is_printable(name) && name.find_first_of("/\\") == std::string::npos && name != ".." &&
                name.size() <= limits::max_file_name_bytes,
            "a file name is safe in a path");
  }
  if (parts.empty()) return;
  const auto joined =
      require_value(mime::join_attachments(parts, get_blob_store()), "what was read can be written");
  const auto reparsed_parts =
      require_value(mime::split_attachments(joined, get_blob_store()), "what was written can be read");
  require(reparsed_parts.size() == parts.size(), "all attachments come back");
  for (std::size_t i = 0; i < parts.size(); ++i) {
    require_equal(read_blob(reparsed_parts[i].content), read_blob(parts[i].content),
                  "an attachment comes back");
    if (!parts[i].file_name.empty())
      require_equal(reparsed_parts[i].file_name, parts[i].file_name, "a file name comes back");
  }
}

bool run_mime(std::string_view input) {
  require_equal(read_entity_in_chunks(input, SIZE_MAX), read_entity_in_chunks(input, get_chunk_size(input)),
                "chunks make no difference");
  const auto header_block = mime::parse_header_block(input);
  const auto body = input.substr(header_block.size);
  check_header_values(header_block.fields, body);
  const auto parts =
      mail::extract_attachments(mime::make_document(header_block.fields, Blob(std::string(body))),
                                mail::Containers::unwrap, get_blob_store());
  if (!parts) return reject_input(parts.error());
  check_attachments(parts->documents);
  return true;
}

std::vector<std::string> make_mime_seeds() {
  const std::vector<mime::Document> documents{{Blob("ISA*00~"), "application/edi-x12", "po.edi"},
                                              {Blob("<a/>"), "text/xml; charset=utf-8", "Bestätigung 1.xml"}};
  const auto format_entity = [](const Result<mime::Document>& document) {
    return "Subject: operationID=\"Orders/1.0/Quote\"\r\nContent-Type: " + document->content_type +
           "\r\n\r\n" + read_blob(document->content);
  };
  // NOLINTBEGIN(bugprone-suspicious-missing-comma): long seeds go on over several lines.
  return {
      format_entity(mime::join_attachments(documents, get_blob_store())),
      format_entity(mail::build_multipart_body(documents, "An order.", get_blob_store())),
      "Content-Type: text/csv;\n name=\"=?iso-8859-1?q?=E4.csv?=\"\n"
      "Content-Transfer-Encoding: quoted-printable\n\na=3Db=\nc =\r\n",
      "To: A <a@acme.example>, (b) b@acme.example\r\nContent-Transfer-Encoding: base64\r\n"
      "Content-Disposition: attachment; filename*0*=utf-8''%C3%A4; filename*1=\".txt\"\r\n\r\nYWJj\r\nZA==",
      "Content-Type: multipart/mixed; boundary=a\n\nfirst\n--a \nContent-Type: multipart/related; "
      "boundary=b\n\n"
      "--b\n\nx\n--b--\n--a--\nlast",
      "From: MAILER-DAEMON@acme.example\nContent-Type: multipart/report; report-type=delivery-status; "
      "boundary=a\n"
      "\n--a\n\nAction: failed\nStatus: 5.1.1\nDiagnostic-Code: smtp; 550\nMessage-ID: <1@a>\n--a--\n"};
  // NOLINTEND(bugprone-suspicious-missing-comma)
}

}  // namespace

Target make_mime_target() { return {run_mime, make_mime_seeds}; }

}  // namespace waybill::fuzz
