#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "gateway/base/strings.hpp"
#include "gateway/model/file_names.hpp"
#include "gateway/model/schedule.hpp"
#include "protocols/mail/headers.hpp"
#include "protocols/mime/base64.hpp"
#include "protocols/mime/encoded_words.hpp"
#include "tests/unit/support/chunked_source.hpp"

namespace waybill {
namespace {

using namespace std::chrono_literals;

RC_GTEST_PROP(FileNames, ExpandToOneSafeNameForAnyVariables,
              (const std::string& id, const std::string& name_fragment)) {
  const auto name =
      expand_mask("#(FileStem)#(DocID)#(FileExt)", {"p", "h", id, name_fragment + id + name_fragment})
          .value();
  RC_ASSERT(!name.empty() && name.size() <= 190U && is_printable(name));
  RC_ASSERT(name.find_first_of("/\\*?") == std::string::npos && !name.starts_with('.'));
}

TEST(FileNames, ExpandVariablesOnlyOnce) {
  const FileNameVariables variables{"globex",  "acme", "#(TpName)",
                                    "a.b.xml", {},     parse_time("2027-06-01T12:03:04.567Z").value()};
  EXPECT_EQ(expand_mask("#(DocID) #(YY)#(MM)#(DD)-#(HH)#(MI)#(SS)#(NNN) #(FileStem)", variables).value(),
            "#(TpName) 270601-120304567 a.b");
  EXPECT_FALSE(expand_mask("#(DocID", variables));
}

RC_GTEST_PROP(Schedule, MatchesHourlyReferenceModel, ()) {
  Schedule::Window window{*rc::gen::inRange(0U, 128U)};
  const auto from = *rc::gen::inRange(0, 24);
  const auto length = *rc::gen::inRange(1, 25);
  const std::chrono::hours offset(*rc::gen::inRange(-12, 13));
  window.start = from * 1h;
  window.end = (from + length) % 24 * 1h;
  std::bitset<168> open_hours;
  for (int day = 0; day < 7; ++day) {
    for (int hour = 0; window.days[day] && hour < length; ++hour)
      open_hours.set((day * 24 + from + hour) % 168);
  }
  const Schedule schedule{{window}, [&](Time) { return offset; }};
  const auto sunday = parse_time("2027-01-03").value() - offset;
  for (int hour = 0; hour < 168; ++hour) {
    RC_ASSERT(schedule.is_open_at(sunday + hour * 1h) == open_hours.test(hour));
    RC_ASSERT(schedule.is_open_at(sunday + hour * 1h + 3599s) == open_hours.test(hour));
  }
}

RC_GTEST_PROP(Base64, StreamingMatchesOneShotEncoding, ()) {
  const auto bytes = *rc::gen::scale(5, rc::gen::arbitrary<std::string>());
  const auto chunk_bytes = *rc::gen::inRange(1U, 200U);
  const auto stream = mime::to_base64_lines(
      Stream{bytes.size(), [&] { return std::make_unique<ChunkedSource>(bytes, chunk_bytes); }});
  const auto text = read_all(*stream.open(), stream.size).value();
  RC_ASSERT(text.size() == stream.size && text == mime::to_base64_lines(bytes));
}

RC_GTEST_PROP(Subject, RoundTripsAnyOperationId, (const std::string& text)) {
  const auto operation = escape_unprintable(text);
  const auto subject =
      mail::format_mail_headers({.subject = "Re: " + mail::format_subject("operationID", operation)}, {})
          .get("Subject");
  RC_ASSERT(is_printable(subject) && mail::get_subject_value(subject, "operationID") == operation);
}

TEST(Addresses, IgnoreDisplayName) {
  EXPECT_EQ(mime::parse_addresses(R"("<edi@globex.example>, x" <Mallory@else.example>)"),
            std::vector<std::string>{"mallory@else.example"});
}

}  // namespace
}  // namespace waybill
