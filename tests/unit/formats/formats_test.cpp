#include "protocols/formats/formats.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "protocols/formats/limits.hpp"
#include "protocols/formats/opaque.hpp"

namespace waybill::formats {
namespace {

const Settings map_settings{.format = Format::map};
const Settings xml_settings{.format = Format::xml};

std::string encode_payload(const Content& message, const Settings& settings) {
  const auto encoded = encode(message, settings);
  return encoded ? encoded->payload : "refused: " + encoded.error().message;
}

Content decode_payload(const std::string& text, const Settings& settings) {
  const auto message = decode({.payload = text}, settings);
  return message ? *message : Content{.payload = "refused: " + message.error().message};
}

testing::AssertionResult is_rejected(const std::string& outcome, std::string_view expected_error) {
  if (outcome.starts_with("refused: ") && outcome.contains(expected_error))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << outcome.substr(0, 500);
}

TEST(Raw, PassesFieldsAndPayloadThrough) {
  const Content message{"A.B", {{"k", "v"}}, std::string("\0\xff", 2)};
  EXPECT_EQ(encode(message, {}), message);
  EXPECT_EQ(decode(message, {}), message);
}

TEST(Map, EncodesPayloadType) {
  EXPECT_EQ(encode_payload({"A", {{"k", "v"}}, "a\"\n"}, map_settings), R"({"k":"v","DATA":"a\"\n"})");
  EXPECT_EQ(encode_payload({"A", {}, "\xff\x01"}, map_settings), R"({"DATA":{"$opaque":"/wE="}})");
  EXPECT_EQ(encode_payload({"A", {{"contentType", "text/xml; charset=utf-8"}}, "<a/>"}, map_settings),
            R"({"contentType":"text/xml; charset=utf-8","DATA":{"$xml":"<a/>"}})");
}

TEST(Map, PreservesTextOfTypedFields) {
  const auto message = decode_payload(
      "\xEF\xBB\xBF"
      R"( {"price": 12.50, "account": 123456789012345678901234, "rush": true, "no": null,
      "to": {"city": "Köln", "dock": {"n": -4}}, "sizes": [1, 2.0], "key": {"$opaque": "/wE="},
      "DATA": {"$xml": "<a/>"}} )"
      "\r\n",
      map_settings);
  EXPECT_EQ(message.payload, "<a/>");
  EXPECT_EQ(message.fields, (Fields{{"price", "12.50"},
                                    {"account", "123456789012345678901234"},
                                    {"rush", "true"},
                                    {"to.city", "Köln"},
                                    {"to.dock.n", "-4"},
                                    {"sizes", "[1,2.0]"},
                                    {"key", "/wE="},
                                    {"contentType", "application/xml"}}));
}

TEST(Map, FindsPayloadUnderAlternativeFieldNames) {
  EXPECT_EQ(decode_payload(R"({"content": "c"})", map_settings).payload, "c");
  EXPECT_EQ(decode_payload(R"({"_data_": 7})", map_settings).payload, "7");
  EXPECT_EQ(decode_payload(R"("bare")", map_settings).payload, "bare");
  EXPECT_EQ(decode_payload("1.50", map_settings).payload, "1.50");
  EXPECT_EQ(decode_payload(R"({"content": "c", "DATA": "d"})", map_settings),
            (Content{"", {{"content", "c"}}, "d"}));
  EXPECT_EQ(decode_payload(R"({"DATA": {"n": 1.10}})", map_settings).payload, R"({"n":1.10})");
  const Settings custom_field_settings{.format = Format::map, .payload_field = "body"};
  EXPECT_EQ(decode_payload(R"({"body": "b"})", custom_field_settings).payload, "b");
  EXPECT_TRUE(
      is_rejected(decode_payload(R"({"DATA": "d"})", custom_field_settings).payload, "no field \"body\""));
}

TEST(Map, ExcludesOrPacksTheOtherFields) {
  const Content message{"A", {{"a", "1,2"}, {"b", "x=y"}}, "p"};
  const Settings exclude_settings{.format = Format::map, .other_fields = OtherFields::exclude};
  EXPECT_EQ(encode_payload(message, exclude_settings), R"({"DATA":"p"})");
  EXPECT_TRUE(decode_payload(R"({"a": "1", "DATA": "p"})", exclude_settings).fields.empty());
  const Settings pack_settings{.format = Format::map, .other_fields = OtherFields::pack};
  EXPECT_EQ(encode_payload(message, pack_settings), R"({"FIELDS":"a=1\\,2,b=x=y","DATA":"p"})");
  EXPECT_EQ(decode_payload(R"({"FIELDS": "a=1, dir =C:\\in,", "DATA": ""})", pack_settings).fields,
            (Fields{{"a", "1"}, {"dir", "C:\\in"}}));
  EXPECT_TRUE(is_rejected(decode_payload(R"({"FIELDS": "a=1,b"})", pack_settings).payload,
                          "\"b\" is not of the form"));
}

TEST(Map, EmbeddedTranslationOverridesDefault) {
  const Settings settings{.format = Format::map, .translation = "toTp=PARTNER, fromTp = HOST"};
  EXPECT_EQ(encode_payload({"A", {{"toTp", "g"}}, ""}, settings), R"({"PARTNER":"g","DATA":""})");
  EXPECT_EQ(decode_payload(R"({"HOST": "a"})", settings).fields, (Fields{{"fromTp", "a"}}));
  const auto decoded =
      decode_payload(R"({"HOST": "a", "TP": "g", "TIBRV_MSG_FIELD_MAP": "toTp=TP"})", settings);
  EXPECT_EQ(decoded.fields, (Fields{{"HOST", "a"}, {"toTp", "g"}, {embedded_translation, "toTp=TP"}}));
  EXPECT_EQ(encode_payload(decoded, settings),
            R"({"HOST":"a","TP":"g","TIBRV_MSG_FIELD_MAP":"toTp=TP","DATA":""})");
}

TEST(Map, ErrorsDescribeInvalidInput) {
  for (const auto& [text, expected_error] :
       Fields{{"", "cannot be read as JSON"},
              {"{\n\"a\": 1,\n]", "line 3"},
              {"{} {}", "extra data"},
              {R"({"DATA": {"$opaque": "a-b="}})", "\"DATA\" is not base64"},
              {R"({"DATA": {"$opaque": "abcde"}})", "\"DATA\" is not base64"},
              {R"({"DATA": {"$xml": 1}})", "hold a string"},
              {R"({"DATA": "a", "DATA": "b"})", "given twice"},
              {R"({"TIBRV_MSG_FIELD_MAP": "a=X,b=X"})", "one field of its own"},
              {std::string(1000, '['), "too deep"},
              {R"({"Data": ")" + std::string(40000, 'x') + "\"}", "limit"}}) {
    EXPECT_TRUE(is_rejected(decode_payload(text, map_settings).payload, expected_error)) << expected_error;
  }
  EXPECT_TRUE(is_rejected(encode_payload({"A", {{"DATA", "x"}}, "p"}, map_settings), "rename it"));
  EXPECT_TRUE(is_rejected(
      encode_payload({"A", {}, std::string(limits::max_formatted_bytes + 1, 'x')}, map_settings), "32 MiB"));
}

TEST(Xml, UsesBizTalkElementNames) {
  const Settings settings{.format = Format::xml, .listening_subject = "STOCK.*.INDICES.>"};
  EXPECT_EQ(encode_payload({"STOCK.US.INDICES.SP500", {{"1 a", "<&>"}}, "\xff\x01"}, settings),
            "<ns:STOCK.US.INDICES.SP500 xmlns:ns=\"http://schemas.microsoft.com/TibcoRendezvous/Types/"
            "STOCK.STARWILDCARD.INDICES.GTWILDCARD\""
            " xmlns:tibrv=\"http://schemas.microsoft.com/TibcoRendezvous/Types\""
            " xmlns:xsd=\"http://www.w3.org/2001/XMLSchema\""
            " xmlns:xsi=\"http://www.w3.org/2001/XMLSchema-instance\">"
            "<_x0031__x0020_a xsi:type=\"xsd:string\">&lt;&amp;&gt;</_x0031__x0020_a>"
            "<DATA xsi:type=\"xsd:base64Binary\">/wE=</DATA></ns:STOCK.US.INDICES.SP500>");
}

TEST(Xml, ReadsTypedAndNestedFields) {
  const auto message = decode_payload(R"(<?xml version="1.0"?>
    <n:A.B xmlns:n="urn:x" xmlns:i="http://www.w3.org/2001/XMLSchema-instance" xmlns:po="urn:po">
      <count i:type="xsd:int"> 7 </count>
      <to i:type="tibrv:message"><city><![CDATA[K&K]]></city></to>
      <sizes i:type="tibrv:arrayOfInt"><item>1</item><item>2</item></sizes>
      <DATA i:type="tibrv:rawxml"> <po:Order n="1"/> </DATA>
    </n:A.B>)",
                                      xml_settings);
  EXPECT_EQ(message.subject, "A.B");
  EXPECT_EQ(message.payload, R"(<po:Order xmlns:po="urn:po" n="1"/>)");
  EXPECT_EQ(message.fields, (Fields{{"count", "7"},
                                    {"to.city", "K&K"},
                                    {"sizes", R"(["1","2"])"},
                                    {"contentType", "application/xml"}}));
  EXPECT_EQ(decode_payload("<A><DATA><b>1</b></DATA></A>", xml_settings).payload, "<b>1</b>");
}

TEST(Xml, RejectsEntitiesAndDescribesInvalidInput) {
  std::string nested_xml;
  for (int i = 0; i < 100; ++i) nested_xml = "<a>" + nested_xml.append("</a>");
  for (const auto& [text, expected_error] :
       Fields{{R"(<!DOCTYPE a [<!ENTITY e SYSTEM "LICENSE">]><a><DATA>&e;</DATA></a>)", "DOCTYPE"},
              {R"(<!DOCTYPE a SYSTEM "LICENSE"><a/>)", "DOCTYPE"},
              {"<a>\n<b></a>", "line 2"},
              {"<a>&e;</a>", "Entity 'e' not defined"},
              {" ", "empty"},
              {nested_xml, "nested"}}) {
    EXPECT_TRUE(is_rejected(decode_payload(text, xml_settings).payload, expected_error)) << expected_error;
  }
}

std::string generate_special_text(std::vector<std::string> fragments = {}) {
  fragments.insert(fragments.end(), {"a", "B", "7", ",", "=", "\\", "\"", "<", "&", "]]", "_x0041", "_", ":",
                                     "é", "€", "\xF0\x9F\x93\xA6", "\xC2\xA0", "$", "-"});
  return join(*rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(fragments)), "");
}

Content generate_message() {
  Content message{"S" + *rc::gen::element<std::string>("", ".1é", ".a_x&")};
  for (int i = *rc::gen::inRange(0, 5); i > 0; --i) {
    message.fields.add(
        generate_special_text({" ", "."}) + std::to_string(i) + *rc::gen::element<std::string>("", " "),
        generate_special_text({" ", ">", "\xEF\xBF\xBF"}));
  }
  if (*rc::gen::arbitrary<bool>()) message.fields.add("contentType", "application/xml");
  message.payload = *rc::gen::arbitrary<bool>() ? *rc::gen::arbitrary<std::string>()
                                                : generate_special_text({"\r\n", "\r", "\t", " ", ">"});
  return message;
}

TEST(Formats, EveryMessageRoundTrips) {
  EXPECT_TRUE(rc::check([] {
    const auto message = generate_message();
    const Settings settings{.format = *rc::gen::element(Format::map, Format::xml),
                            .payload_field = *rc::gen::element<std::string>("DATA", "content", "_data_"),
                            .other_fields = *rc::gen::element(OtherFields::include, OtherFields::pack),
                            .translation = *rc::gen::element<std::string>("", "contentType=MIME TYPE")};
    auto encoded = encode(message, settings);
    RC_ASSERT(encoded.has_value());
    if (settings.format == Format::xml) encoded->subject.clear();
    RC_LOG() << encoded->payload;
    RC_ASSERT(decode(*encoded, settings).value_or(Content()) == message);
  }));
}

TEST(Opaque, RoundTripsWithEmbeddedLineBreaks) {
  EXPECT_TRUE(rc::check([](const std::string& bytes) {
    auto text = encode_opaque(bytes);
    text.insert(text.size() / 2, "\r\n  ");
    RC_ASSERT(decode_opaque(text).value() == bytes);
  }));
}

}  // namespace
}  // namespace waybill::formats
