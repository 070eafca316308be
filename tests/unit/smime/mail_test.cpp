#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "protocols/mail/delivery_report.hpp"
#include "protocols/mail/extraction.hpp"
#include "protocols/mime/base64.hpp"
#include "protocols/mime/headers.hpp"
#include "protocols/mime/limits.hpp"
#include "tests/unit/smime/fixture.hpp"

namespace waybill::packaging {
namespace {

using NamedContents = std::vector<std::pair<std::string, std::string>>;

std::string encode_little_endian(std::size_t value, std::size_t byte_count = 4) {
  std::string bytes;
  for (; bytes.size() < byte_count; value >>= 8) bytes += static_cast<char>(value & 0xff);
  return bytes;
}

std::string make_tnef_attribute(std::size_t id, const std::string& data) {
  std::size_t checksum = 0;
  for (const unsigned char byte : data) checksum += byte;
  return '\2' + encode_little_endian(id) + encode_little_endian(data.size()) + data +
         encode_little_endian(checksum, 2);
}

// An attAttachment attribute with one MAPI property of variable length.
std::string make_tnef_property(std::size_t tag, std::string value) {
  const auto header_block = encode_little_endian(1) + encode_little_endian(tag) + encode_little_endian(1) +
                            encode_little_endian(value.size());
  value.resize((value.size() + 3) / 4 * 4);
  return make_tnef_attribute(0x69005, header_block + value);
}

std::string make_tnef_rendering() { return make_tnef_attribute(0x69002, std::string(14, '\1')); }

std::string make_tnef_file(const std::string& name, const std::string& content) {
  return make_tnef_rendering() + make_tnef_attribute(0x18010, name + '\0') +
         make_tnef_attribute(0x6800f, content);
}

std::string make_tnef(const std::string& attributes) { return "\x78\x9f\x3e\x22\1\1" + attributes; }

std::string make_attachment(const std::string& name, const std::string& content) {
  return "Content-Type: application/octet-stream; name=" + name +
         "\r\nContent-Transfer-Encoding: base64\r\n\r\n" + mime::to_base64_lines(content);
}

std::string make_multipart(const std::string& subtype, const std::vector<std::string>& parts) {
  const auto boundary = Id::make().text();
  auto entity = "Content-Type: multipart/" + subtype + "; boundary=" + boundary + "\r\n\r\n";
  for (const auto& part : parts)
    entity.append("--").append(boundary).append("\r\n").append(part).append("\r\n");
  return entity + "--" + boundary + "--\r\n";
}

Result<NamedContents> extract_files(const std::string& entity,
                                    mail::Containers containers = mail::Containers::unwrap) {
  const auto complete = make_multipart("mixed", {entity});
  const auto header_block = mime::parse_header_block(complete);
  const auto body = mime::make_document(header_block.fields, Blob(complete.substr(header_block.size)));
  const auto extracted = WB_TRY(mail::extract_attachments(body, containers, get_blob_store()));
  NamedContents files;
  for (const auto& document : extracted.documents)
    files.emplace_back(document.file_name, read_as_string(document.content));
  return files;
}

// A random tree of containers. Its attachments are appended to `expected` in order.
std::string generate_entity(int depth, NamedContents& expected) {
  const int kind = *rc::gen::resize(100, rc::gen::inRange(0, depth > 0 ? 9 : 3));
  if (kind == 0) return "Content-Type: text/html\r\n\r\n<p>Hello</p>";
  if (kind <= 2) {
    const auto& [name, content] = expected.emplace_back(std::to_string(expected.size()) + ".bin",
                                                        'x' + *rc::gen::arbitrary<std::string>());
    return kind == 1 ? make_attachment(name, content)
                     : make_attachment("winmail.dat", make_tnef(make_tnef_file(name, content)));
  }
  if (kind == 3) return "Content-Type: message/rfc822\r\n\r\n" + generate_entity(depth - 1, expected);
  std::vector<std::string> parts(*rc::gen::inRange<std::size_t>(1, 4));
  for (auto& part : parts) part = generate_entity(depth - 1, expected);
  return make_multipart(*rc::gen::element<std::string>("mixed", "alternative", "related", "x-unknown"),
                        parts);
}

RC_GTEST_PROP(MailAttachments, AreFoundInAnyNestingOfContainers, ()) {
  NamedContents expected;
  const auto entity = generate_entity(4, expected);
  RC_ASSERT(extract_files(entity).value() == expected);
}

TEST(MailAttachments, AreDeduplicatedAcrossAlternatives) {
  const auto part = make_attachment("a.xml", "A");
  EXPECT_EQ(extract_files(make_multipart("alternative", {part, part, make_attachment("a.xml", "B")})).value(),
            (NamedContents{{"a.xml", "A"}, {"a.xml", "B"}}));
  EXPECT_EQ(extract_files(make_multipart("mixed", {part, part})).value().size(), 2U);
}

TEST(MailAttachments, IncludeUnnamedTextThatIsAttachedOrIsAnInterchange) {
  const auto mail =
      make_multipart("mixed", {"Content-Type: text/plain\r\n\r\nHello",
                               "Content-Type: text/plain\r\nContent-Disposition: attachment\r\n\r\nA",
                               "Content-Type: text/plain\r\n\r\nISA*00*  *00*"});
  EXPECT_EQ(extract_files(mail).value(), (NamedContents{{"", "A"}, {"", "ISA*00*  *00*"}}));
}

TEST(MailAttachments, AreRejectedBeyondTheNestingLimit) {
  auto entity = make_attachment("a.xml", "A");
  for (int depth = 0; depth <= limits::max_mime_nesting_depth; ++depth)
    entity = make_multipart("mixed", {entity});
  EXPECT_EQ(extract_files(entity).error().code, Code::too_large);
}

TEST(Tnef, ExtractsLongFileNamesAndEmbeddedItems) {
  const auto item = std::string(16, '\7') + make_tnef(make_tnef_file("inner.xml", "I"));
  const auto tnef =
      make_tnef(make_tnef_file("BESTEL~1.XML", "B") +
                make_tnef_property(0x3707001f, std::string("f\0\xfc\0r\0.\0x\0m\0l\0\0\0", 16)) +
                make_tnef_rendering() + make_tnef_property(0x3701000d, item));
  const auto entity = make_attachment("winmail.dat", tnef);
  EXPECT_EQ(extract_files(entity).value(), (NamedContents{{"für.xml", "B"}, {"inner.xml", "I"}}));
  EXPECT_EQ(extract_files(entity, mail::Containers::keep).value(), (NamedContents{{"winmail.dat", tnef}}));
}

TEST(Tnef, IsRejectedIfAnAttachmentIsTruncated) {
  const auto first = make_tnef(make_tnef_file("a.xml", "A"));
  const auto complete = first + make_tnef_file("b.xml", "B");
  for (auto size = first.size() + 1; size < complete.size(); ++size)
    EXPECT_FALSE(extract_files(make_attachment("winmail.dat", complete.substr(0, size)))) << size;
}

// The checksums are valid, so that the corrupt data reaches the attribute handlers.
RC_GTEST_PROP(Tnef, WithCorruptAttributesIsReadOrRejected, ()) {
  const auto generate_word =
      rc::gen::element<std::size_t>(0, 1, 2, 4, 16, 0x3707001f, 0x3707001e, 0x3701000d, 0x37010102,
                                    0x8001001f, 0x3707101f, 0x370e001f, 0x10090102, 0x7fffffff, 0xffffffff);
  std::string attributes = *rc::gen::arbitrary<bool>() ? make_tnef_file("a.xml", "A") : "";
  for (int count = *rc::gen::inRange(1, 4); count > 0; --count) {
    std::string data = encode_little_endian(1);
    for (const auto word : *rc::gen::resize(12, rc::gen::container<std::vector<std::size_t>>(generate_word)))
      data += encode_little_endian(word);
    data.resize(data.size() - *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, 4)));
    attributes += make_tnef_attribute(
        *rc::gen::element<std::size_t>(0x69005, 0x69005, 0x69003, 0x69004, 0x69002, 0x18010, 0x6800f, 0x38005,
                                       0x4800d, 0x78008, 0x89006, 0x69007, 0x8000, 0x60001),
        data);
  }
  const auto files = extract_files(make_attachment("winmail.dat", make_tnef(attributes)));
  if (!files) RC_ASSERT(files.error().code == Code::mime);
}

mail::Bounce::Outcome read_outcome(const std::string& entity) {
  const auto report = "From: Mailer-Daemon@relay.example\r\n" + entity;
  const auto header_block = mime::parse_header_block(report);
  return mail::read_bounce(header_block.fields, std::string_view(report).substr(header_block.size))
      .value()
      .outcome;
}

TEST(DeliveryReports, AreClassifiedByStatusPartOnly) {
  using enum mail::Bounce::Outcome;
  const auto make_report = [](const std::string& status) {
    return make_multipart("report",
                          {"\r\nAction: failed\r\n", "Content-Type: message/delivery-status\r\n\r\n" + status,
                           "Content-Type: message/rfc822\r\n\r\nAction: failed\r\n"});
  };
  EXPECT_EQ(read_outcome(make_report("Action: delayed\r\nStatus: 4.4.1")), not_failed);
  EXPECT_EQ(read_outcome(make_report("Action: FAILED\r\nStatus: 4.4.7")), failed);
  EXPECT_EQ(read_outcome(make_report("Status: 4.4.1")), not_failed);
  EXPECT_EQ(read_outcome(make_report("Status: 5.1.1")), failed);
  EXPECT_EQ(read_outcome("Subject: Undeliverable\r\n\r\nSorry"), unknown);
  EXPECT_EQ(read_outcome("X-Failed-Recipients: edi@globex.example\r\n\r\nSorry"), failed);
  EXPECT_FALSE(mail::read_bounce({{"From", "edi@globex.example"}}, "\nAction: failed\n"));
}

TEST(DeliveryReports, QuoteTheMessageIdInAnyForm) {
  const auto bounce = mail::read_bounce({{"From", "Mail Delivery System <Mailer-Daemon@relay.example>"}},
                                        "A copy follows.\n\nmessage-id:\n <a@waybill>\nTo: x\n");
  EXPECT_EQ(bounce.value().message_ids.at(0), "<a@waybill>");
}

}  // namespace
}  // namespace waybill::packaging
