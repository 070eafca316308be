#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "gateway/base/id.hpp"
#include "gateway/base/strings.hpp"
#include "gateway/base/time.hpp"
#include "gateway/model/field_names.hpp"

namespace waybill {
namespace {

using namespace std::chrono_literals;

RC_GTEST_PROP(Text, AnyBytesBecomePrintable, (const std::string& bytes)) {
  RC_ASSERT(is_printable(escape_unprintable(bytes)));
}

TEST(Text, EscapesOnlyControlCharactersAndInvalidUtf8) {
  EXPECT_EQ(escape_unprintable("Größe 注文 📦"), "Größe 注文 📦");
  EXPECT_EQ(escape_unprintable("a\x1b[0m\xff\xc0\xaf\xed\xa0\x80"),
            "a\\x1b[0m\\xff\\xc0\\xaf\\xed\\xa0\\x80");
}

RC_GTEST_PROP(Time, DurationsRoundTrip, (std::uint32_t milliseconds)) {
  RC_ASSERT(parse_duration(format_duration(Duration(milliseconds)))->count() == milliseconds);
}

TEST(Time, RejectsMalformedDurations) {
  for (const auto* text : {"", "5", "-1s", "1.5h", "s", "1w", "99999999999999999d"})
    EXPECT_FALSE(parse_duration(text)) << text;
}

TEST(Time, ParsesDatesAsUtc) {
  EXPECT_EQ(format_time(*parse_time("2027-06-01T12:00:00.25+02:00")), "2027-06-01T10:00:00.250Z");
  EXPECT_EQ(format_mail_date(*parse_time("2027-06-01")), "Tue, 01 Jun 2027 00:00:00 +0000");
  for (const auto* text : {"2027-02-30", "01/02/2027", "27-06-01", "2027-06-01x"})
    EXPECT_FALSE(parse_time(text)) << text;
}

TEST(Time, BackoffDoublesUpToItsLimit) {
  EXPECT_EQ(compute_backoff(10s, 15min, 1), 10s);
  EXPECT_EQ(compute_backoff(10s, 15min, 3), 40s);
  EXPECT_EQ(compute_backoff(10s, 15min, 5000), 15min);
}

TEST(Id, IsMonotonicAndRoundTrips) {
  Id previous;
  for (int i = 0; i < 5000; ++i) {
    const auto id = Id::make();
    ASSERT_LT(previous, id);
    ASSERT_EQ(Id::parse(id.text()), id);
    previous = id;
  }
}

TEST(Fields, NormalizesNameCaseAndAliases) {
  const Fields expected{{"toTp", "globex"}, {"transactionID", "1"}, {"Own", "x"}};
  EXPECT_EQ(*field::normalise({{"TPNAME", "globex"}, {"transactionid", "1"}, {"Own", "x"}}), expected);
  EXPECT_FALSE(field::normalise({{"toTp", "a"}, {"tpName", "b"}}));
  EXPECT_FALSE(field::normalise({{"fileName", "a\r\nX: y"}}));
}

}  // namespace
}  // namespace waybill
