#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>

#include "protocols/mime/base64.hpp"
#include "protocols/mime/limits.hpp"
#include "protocols/mime/multipart.hpp"
#include "protocols/mime/transfer_encoding.hpp"
#include "tests/unit/smime/fixture.hpp"

namespace waybill::packaging {
namespace {

using StringList = std::vector<std::string>;

Result<StringList> split_multipart(std::string_view body, std::size_t chunk_bytes = SIZE_MAX) {
  ChunkedSource source(body, chunk_bytes);
  mime::Reader reader(source);
  mime::MultipartReader multipart(reader, mime::ParameterizedValue::parse("multipart/mixed; boundary=B"));
  StringList parts;
  while (true) {
    const bool has_part = WB_TRY(multipart.next_part());
    if (!has_part) return parts;
    auto part = WB_TRY(read_all(multipart, SIZE_MAX));
    parts.push_back(std::move(part));
  }
}

Result<std::string> decode_transfer_encoding(const std::string& encoding, std::string_view text,
                                             std::size_t chunk_bytes = 1) {
  ChunkedSource source(text, chunk_bytes);
  mime::Reader reader(source);
  return mime::read_body({{"Content-Transfer-Encoding", encoding}}, reader, SIZE_MAX);
}

std::string parse_disposition_file_name(const std::string& disposition) {
  return mime::get_file_name({{"content-disposition", disposition}});
}

RC_GTEST_PROP(MultipartReader, PartsWithBoundaryLikeTextRoundTripWithAnyChunkSize, ()) {
  const auto fragment = rc::gen::element<std::string>("\r\n--Bx", "\n--B--x", "x--B\r\n", "\r\n-", "\r", "\n",
                                                      "-", "\n--B x", std::string(150, 'a'));
  StringList parts;
  std::string body;
  for (const auto& fragments : *rc::gen::resize(
           20, rc::gen::container<std::vector<StringList>>(rc::gen::container<StringList>(fragment)))) {
    parts.push_back(join(fragments, ""));
    body += "--B\r\n" + parts.back() + "\r\n";
  }
  RC_ASSERT(split_multipart(body + "--B--", *rc::gen::element(1, 2, 83, 167, 300, 100'000)).value() == parts);
}

TEST(MultipartReader, LineEndingBeforeBoundaryBelongsToBoundary) {
  EXPECT_EQ(split_multipart("preamble\r\n--B \t\r\none\r\n\r\n--B\r\n--B\r\ntwo\n--B--\r\nepilogue").value(),
            (StringList{"one\r\n", "", "two"}));
  EXPECT_EQ(split_multipart("--B\none\r\n--B\ntwo\n\n--B--\n").value(), (StringList{"one\r", "two\n"}));
  EXPECT_TRUE(is_failure(split_multipart("--B\r\none\r\n--B\r\ntwo"), Code::mime, "closing boundary"));
}

RC_GTEST_PROP(Base64, RoundTripsWithAnyChunkSize, (const std::string& bytes)) {
  RC_ASSERT(mime::from_base64(mime::to_base64(bytes)).value() == bytes);
  RC_ASSERT(
      decode_transfer_encoding("BASE64", mime::to_base64_lines(bytes), *rc::gen::inRange(1, 9)).value() ==
      bytes);
}

TEST(TransferEncoding, RejectsCorruptDataButToleratesWhitespaceAndMissingPadding) {
  EXPECT_EQ(decode_transfer_encoding("base64", " YW\nI").value(), "ab");
  EXPECT_EQ(decode_transfer_encoding("base64", "YQ").value(), "a");
  EXPECT_EQ(decode_transfer_encoding("Quoted-Printable", "a=3Db=\r\nc\r\n").value(), "a=bc\r\n");
  EXPECT_TRUE(is_failure(decode_transfer_encoding("base64", "YWJj*"), Code::mime, "not base64"));
  EXPECT_TRUE(is_failure(decode_transfer_encoding("base64", "YWJjZ"), Code::mime, "cut short"));
  EXPECT_TRUE(is_failure(decode_transfer_encoding("x-uuencode", ""), Code::mime, "x-uuencode"));
}

TEST(FileNames, AreDecodedAndUnquoted) {
  for (const auto* parameter :
       {"filename*=UTF-8''Gr%C3%B6%C3%9Fe.edi", "filename=other.edi; filename*=iso-8859-1'de'Gr%F6%DFe.edi",
        "filename*0*=UTF-8''Gr%C3%B6; filename*1*=%C3%9Fe; filename*2=\".edi\"",
        "filename=\"=?UTF-8?B?R3LDtsOfZS5lZGk=?=\"",
        "filename==?ISO-8859-1?Q?Gr=F6=DFe.edi?=", "FileName = Größe.edi", "filename=\"Gr\xf6\xdf\x65.edi\"",
        R"(filename=""Größe.edi"")", R"(filename="\"Größe.edi\""; size=1)"}) {
    EXPECT_EQ(parse_disposition_file_name(std::string("attachment;\r\n\t") + parameter), "Größe.edi")
        << parameter;
  }
  EXPECT_EQ(mime::get_file_name({{"Content-Type", "text/plain; name=\"a;b.txt\""}}), "a;b.txt");
  EXPECT_EQ(parse_disposition_file_name("attachment"), "");
}

TEST(FileNames, AreStrippedOfDirectoriesAndControlCharacters) {
  EXPECT_EQ(parse_disposition_file_name(R"(attachment; filename="C:\out\new\po.edi")"), "po.edi");
  EXPECT_EQ(parse_disposition_file_name("attachment; filename*=UTF-8''..%2F..%2Fpo.edi"), "po.edi");
  EXPECT_EQ(parse_disposition_file_name("attachment; filename=\"a/..\""), "");
  EXPECT_EQ(parse_disposition_file_name("attachment; filename*=UTF-8''a%0Ab"), "a_x0ab");
  EXPECT_EQ(mime::sanitize_file_name(std::string(999, 'a') + ".edi"), std::string(251, 'a') + ".edi");
}

TEST(FileNames, InnermostNameTakesPrecedence) {
  const auto receive_file_name = [](const std::string& outer, const std::string& inner_headers) {
    auto message = make_encrypted_message(inner_headers + order_entity);
    message.headers.add("Content-Disposition", "attachment; filename=" + outer);
    return receive_message(message).value().document.file_name;
  };
  EXPECT_EQ(receive_file_name("outer.edi", "Content-Disposition: attachment; filename=inner.edi\r\n"),
            "inner.edi");
  EXPECT_EQ(receive_file_name("outer.edi", ""), "outer.edi");
  EXPECT_EQ(receive_file_name("smime.p7m", ""), "");
}

RC_GTEST_PROP(FileNames, RoundTripThroughAsciiHeaders, (const std::string& bytes)) {
  const auto name =
      mime::sanitize_file_name(*rc::gen::element<std::string>("", "注 ", "\"", "=?UTF-8?Q?a?=") + bytes);
  const auto header = mime::format_content_disposition(name);
  RC_ASSERT(std::ranges::all_of(header, [](char c) { return c >= ' ' && c <= '~'; }));
  RC_ASSERT(parse_disposition_file_name(header) == name);
}

TEST(MultipleAttachments, HaveOneMicAndAreRangesOfTheMessage) {
  const auto multipart_document =
      mime::join_attachments({{Blob(order_payload), "application/edi-x12", "po.edi"},
                              {Blob(make_random_bytes(3000)), "application/pdf", "Größe.pdf"},
                              {Blob(), "", ""}},
                             get_blob_store())
          .value();
  const auto sent = smime::pack_message(multipart_document, {}, {},
                                        {get_globex_identity(), get_acme_identity().certificate}, test_time,
                                        get_blob_store())
                        .value();
  const auto received = receive_message(to_mime_message(sent)).value();
  EXPECT_EQ(received.mic, sent.mic);
  const auto parts = mime::split_attachments(received.document, get_blob_store()).value();
  ASSERT_EQ(parts.size(), 3);
  EXPECT_EQ(read_as_string(parts[0].content), order_payload);
  EXPECT_EQ(read_as_string(parts[1].content), make_random_bytes(3000));
  EXPECT_EQ(parts[1].file_name, "Größe.pdf");
  EXPECT_EQ(parts[1].content_type, "application/pdf");
  EXPECT_EQ(parts[1].content.get_ref().id, received.verified_signature->signed_part.get_ref().id);
  EXPECT_EQ(parts[2].content.size(), 0);
}

TEST(MultipleAttachments, AreAllDeliveredOrNone) {
  const auto split_body = [](const std::string& body) {
    return mime::split_attachments({Blob(body), "Multipart/Related; boundary=B", ""}, get_blob_store());
  };
  const std::string encoded = "--B\r\nContent-Transfer-Encoding: base64\r\n\r\n";
  const auto parts =
      split_body(encoded + "b25l\r\n--B\r\n\r\ntwo\r\n" + encoded + "dGhyZWU=\r\n--B--").value();
  ASSERT_EQ(parts.size(), 3);
  EXPECT_EQ(
      read_as_string(parts[0].content) + read_as_string(parts[1].content) + read_as_string(parts[2].content),
      "onetwothree");
  EXPECT_TRUE(is_failure(split_body(encoded + "b25l\r\n" + encoded + "?\r\n--B--"), Code::mime));
  EXPECT_TRUE(is_failure(split_body(encoded + "b25l\r\n" + encoded), Code::mime));
  EXPECT_TRUE(is_failure(split_body("--B--"), Code::mime, "no parts"));
  const auto oversized_body =
      join(StringList(limits::max_attachment_count + 1, "--B\r\n\r\nx\r\n"), "") + "--B--";
  EXPECT_TRUE(is_failure(split_body(oversized_body), Code::too_large, "attachments"));
}

TEST(FileNames, AreNotTruncatedAtNul) {
  using namespace std::string_literals;
  EXPECT_EQ(mime::get_file_name({{"Content-Disposition", "attachment; filename*=utf-8''a.pdf\0.exe"s}}),
            "a.pdf?.exe");
}

}  // namespace
}  // namespace waybill::packaging
