#include "protocols/xml/schema.hpp"

#include <gtest/gtest.h>

#include <fstream>

#include "protocols/xml/limits.hpp"
#include "tests/unit/support/chunked_source.hpp"
#include "tests/unit/support/result_helpers.hpp"
#include "tests/unit/support/temp_directory.hpp"

namespace waybill::xml {
namespace {

std::string make_xsd(const std::string& definitions) {
  return "<xs:schema xmlns:xs='http://www.w3.org/2001/XMLSchema'>\n" + definitions + "</xs:schema>";
}

const std::string order_xsd = make_xsd(R"(
  <xs:element name="order"><xs:complexType><xs:sequence>
    <xs:element name="quantity" type="xs:positiveInteger" maxOccurs="unbounded"/>
    <xs:element name="note" type="xs:string" minOccurs="0"/>
  </xs:sequence><xs:attribute name="buyer" fixed="A&amp;B"/></xs:complexType></xs:element>
  <xs:element name="any"/>)");

Status validate(std::string_view document, std::size_t chunk_bytes = SIZE_MAX) {
  static const auto schema = Schema::compile(order_xsd).value();
  ChunkedSource source(document, chunk_bytes);
  return schema.validate(source);
}

std::string repeat_text(std::string_view text, std::size_t repeat_count) {
  std::string result;
  for (std::size_t i = 0; i < repeat_count; ++i) result += text;
  return result;
}

TEST(Schema, AcceptsValidDocumentWithAnyChunkSize) {
  const std::string order =
      "\xef\xbb\xbf<?xml version='1.0'?>\r\n<order buyer='A&amp;B'>\r\n "
      "<quantity>1<![CDATA[2]]>&#51;</quantity>"
      "<!-- c --><note>Größe &lt; 5</note></order>\r\n";
  for (const std::size_t chunk_bytes : {1, 2, 7, 1000})
    EXPECT_TRUE(is_success(validate(order, chunk_bytes))) << chunk_bytes;
  EXPECT_TRUE(is_success(validate("<?xml version='1.0' encoding='ISO-8859-1'?><any>Gr\xf6\xdf</any>")));
}

TEST(Schema, ValidationErrorIncludesLineNumber) {
  const auto result = validate("<order>\n<quantity>1</quantity>\n<quantity>many</quantity>\n</order>");
  EXPECT_TRUE(is_failure(result, Code::invalid_document, "line 3: Element 'quantity': 'many'"));
  EXPECT_TRUE(is_failure(validate("<order/>"), Code::invalid_document, "Missing child"));
  EXPECT_TRUE(is_failure(validate("<invoice/>"), Code::invalid_document, "'invoice'"));
  EXPECT_TRUE(
      is_failure(validate("<order>x<quantity>1</quantity></order>"), Code::invalid_document, "Character"));
}

TEST(Schema, RejectsMalformedXml) {
  for (const auto* text : {"", " ", "ISA*00*", "<any>", "<any></all>", "<any/><any/>", "<any>&x;</any>",
                           "<any>\xff</any>", "<any><a:b/></any>"}) {
    EXPECT_TRUE(is_failure(validate(text), Code::invalid_document)) << text;
  }
}

TEST(Schema, RejectsEntityDeclarationsAndFileAccess) {
  const testing::TempDirectory temp_directory;
  const auto file = (temp_directory.path / "entities.dtd").string();
  std::ofstream(file) << "<!ENTITY x '1'>";
  const std::string order = "<order><quantity>&x;</quantity></order>";
  EXPECT_TRUE(
      is_failure(validate("<!DOCTYPE order [<!ENTITY x '1'>]>" + order), Code::invalid_document, "entities"));
  EXPECT_TRUE(is_failure(validate("<!DOCTYPE order [<!ENTITY % p SYSTEM '" + file + "'>%p;]>" + order),
                         Code::invalid_document, "entities"));
  EXPECT_TRUE(
      is_failure(validate("<!DOCTYPE order SYSTEM '" + file + "'>" + order), Code::invalid_document, "'x'"));
  // cXML documents have an external DOCTYPE like this one.
  EXPECT_TRUE(is_success(validate("<!DOCTYPE any SYSTEM '" + file + "'><any/>")));
}

TEST(Schema, DepthAndTextAreLimitedButLengthIsNot) {
  EXPECT_TRUE(is_failure(validate(repeat_text("<any>", limits::max_xml_depth + 1)), Code::invalid_document,
                         "deeper"));
  EXPECT_TRUE(is_failure(validate("<any>" + std::string(limits::max_xml_text_bytes + limits::mib, 'x')),
                         Code::invalid_document, "longer than the limit"));
  EXPECT_TRUE(is_success(validate("<order>" + repeat_text("<quantity>7</quantity>\n", 20'000) + "<note>" +
                                  repeat_text("a&amp;", 100'000) + "</note></order>")));
}

TEST(Schema, SchemaErrorIncludesLineNumber) {
  EXPECT_TRUE(is_failure(Schema::compile(make_xsd("<xs:element name='a' type='nothing'/>")),
                         Code::configuration, "line 2"));
  EXPECT_TRUE(is_failure(Schema::compile(make_xsd("<xs:element>")), Code::configuration, "line 2"));
  EXPECT_TRUE(is_failure(Schema::compile("<order/>"), Code::configuration, "not a schema"));
  EXPECT_TRUE(is_failure(Schema::compile(""), Code::configuration));
}

TEST(Schema, RejectsExternalSchemaReferences) {
  for (const std::string directive : {"include", "import", "redefine"}) {
    EXPECT_TRUE(is_failure(Schema::compile(make_xsd("<xs:" + directive + " schemaLocation='common.xsd'/>")),
                           Code::configuration, "line 2: xs:" + directive + " names another file"));
  }
}

}  // namespace
}  // namespace waybill::xml
