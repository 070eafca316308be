#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "protocols/pgp/framing.hpp"
#include "protocols/xml/completeness.hpp"
#include "tests/unit/support/chunked_source.hpp"

namespace waybill {
namespace {

using namespace std::string_literals;

RC_GTEST_PROP(Truncation, XmlIsTruncatedUntilItsRootCloses, ()) {
  const std::string document =
      "<?xml version=\"1.0\"?><!-- </a> --><a b=\"/>\"><c/>M\xC3\xBCller &amp; <![CDATA[</a>]]></a>";
  const auto length = *rc::gen::inRange<std::size_t>(1, document.size() + 1);
  const auto prefix = document.substr(0, length);
  ChunkedSource source(prefix, *rc::gen::inRange(1U, 100U));
  RC_ASSERT(xml::is_truncated(source).value() == (length < document.size()));
}

TEST(Truncation, MalformedXmlIsNotTruncated) {
  ViewSource source("<html><p>text</html> and more");
  EXPECT_FALSE(xml::is_truncated(source).value());
}

RC_GTEST_PROP(Truncation, PgpIsTruncatedExceptAtMessageBoundaries, ()) {
  // A session key and encrypted data with a partial length; a one-pass signed literal; a stored deflate
  // block.
  const std::vector messages{"\x84\x02\x03x\xd2\xe1xx\x01x"s, "\x90\x01x\xac\x02xx\x88\x01x"s,
                             "\xa3\x01\x01\x01\x00\xfe\xffx"s,
                             "-----BEGIN PGP MESSAGE-----\n\neA==\n-----END PGP MESSAGE-----"s};
  const auto first = *rc::gen::elementOf(messages);
  const auto file = first + *rc::gen::elementOf(messages);
  const auto length = *rc::gen::inRange<std::size_t>(1, file.size() + 1);
  const auto prefix = file.substr(0, length);
  ChunkedSource source(prefix, *rc::gen::inRange(1U, 20U));
  RC_ASSERT(pgp::is_truncated(source).value() == (length != first.size() && length != file.size()));
}

}  // namespace
}  // namespace waybill
