#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "protocols/edi/interchange_builder.hpp"
#include "protocols/edi/json.hpp"
#include "protocols/edi/limits.hpp"
#include "protocols/edi/sets.hpp"
#include "protocols/edifact/edifact.hpp"
#include "protocols/x12/x12.hpp"
#include "tests/unit/support/chunked_source.hpp"
#include "tests/unit/support/result_helpers.hpp"

namespace waybill::edi {
namespace {

const std::string isa =
    "ISA*00*          *00*          *ZZ*GLOBEX         *ZZ*ACME           "
    "*270102*1200*^*00501*000000007*0*P*>~";
const std::string gs = "GS*PO*G*A*20270102*1200*7*X*005010~";

std::string make_x12(const std::string& segment) {
  return isa + gs + "ST*850*0001~" + segment + "~SE*3*0001~GE*1*7~IEA*1*000000007~";
}

std::string make_edifact(const std::string& segment, const std::string& version = "3") {
  return "UNB+UNOA:" + version + "+G+A+270102:1200+7'UNH+1+ORDERS:D:96A:UN'" + segment + "'UNT+3+1'UNZ+1+7'";
}

const Syntax& detect_test_syntax(std::string_view text) {
  return text.contains("GLOBEX") ? x12::get_syntax() : edifact::get_syntax();
}

std::string replace_substrings(std::string text, std::string_view from, std::string_view to) {
  for (auto offset = text.find(from); offset != std::string::npos;
       offset = text.find(from, offset + to.size()))
    text.replace(offset, from.size(), to);
  return text;
}

std::string wrap_lines(const std::string& text, std::size_t width) {
  std::string lines;
  for (std::size_t offset = 0; offset < text.size(); offset += width)
    lines += text.substr(offset, width) + "\r\n";
  return lines;
}

// Returns the syntax error codes of `text`, followed by each valid transaction set as JSON.
std::vector<std::string> parse_sets(const std::string& text, const Syntax& syntax,
                                    std::size_t chunk_bytes = 7) {
  ChunkedSource source(text, chunk_bytes);
  const auto envelopes = parse_envelopes(source, syntax).value();
  const Blob file(text);
  std::vector<std::string> results;
  for (const auto& syntax_error : envelopes.collect_errors()) results.push_back(syntax_error.get_code_name());
  for (const auto& interchange : envelopes.interchanges) {
    for (const auto& group : interchange.groups) {
      for (const auto& set : group.sets) {
        StringSink json;
        if (set.errors.empty() && write_json({syntax, file, interchange, group, set}, json, [](auto&) {}))
          results.push_back(json.text);
      }
    }
  }
  return results;
}

std::vector<std::string> parse_sets(const std::string& text) {
  return parse_sets(text, detect_test_syntax(text));
}

std::string parse_single_set(const std::string& text) {
  const auto results = parse_sets(text);
  return results.size() == 1 ? results.front() : join(results, " ");
}

TEST(Pitfall30, DelimitersComeFromEachIsa) {
  const auto original = make_x12("N1*A>B*C^D");
  EXPECT_TRUE(parse_single_set(original).contains(R"(["N1",["A","B"],{"repeats":["C","D"]}])"));
  for (const auto* terminator : {"\n", "\r\n", "\r", "\x1c", "\x85", "\xe2\x80\xa6", "~~"})
    EXPECT_EQ(parse_sets(replace_substrings(replace_substrings(original, "*", "|"), "~", terminator)),
              parse_sets(original))
        << terminator;
  EXPECT_TRUE(parse_single_set(replace_substrings(original, "*00501*", "*00401*")).contains(R"("C^D")"));
  EXPECT_TRUE(parse_single_set(replace_substrings(make_x12("N1*BUY"), "*^*", "*U*")).contains(R"("BUY")"));
}

TEST(Pitfall31, IgnoresBomPaddingAndLineWrapping) {
  for (const auto& [original, end] :
       {std::pair(make_x12("N1*A B"), "~"), {"UNA:+.? '" + make_edifact("FTX+A?'B?\?"), "1'"}}) {
    const auto& syntax = detect_test_syntax(original);
    const auto expected = parse_sets(original);
    ASSERT_TRUE(expected.front().starts_with('{'));
    for (const auto& variant : {"\xef\xbb\xbf" + original, " \r\n\t" + original, original + "\r\n\x1a",
                                original + std::string(99, '\0'), original + "   ",
                                replace_substrings(original, end, end + std::string("\r\n  "))})
      EXPECT_EQ(parse_sets(variant, syntax), expected) << variant;
    for (std::size_t width = 5; width < 120; ++width)
      EXPECT_EQ(parse_sets(wrap_lines(original, width), syntax), expected) << width;
  }
  const auto lines = replace_substrings(make_x12("N1*A"), "~", "\n");
  EXPECT_EQ(parse_sets(replace_substrings(lines, "\n", "  \r\n")), parse_sets(lines));
  EXPECT_EQ(parse_sets(lines.substr(0, lines.size() - 1)), parse_sets(lines));
  EXPECT_EQ(parse_sets(replace_substrings(make_x12("N1*A"), "GLOBEX   ", "GLOBEX")).front(), "ISA-element");
}

TEST(Pitfall32, ConsecutiveInterchangesMayUseDifferentDelimiters) {
  const auto first = make_x12("N1*ISA*ISAAC");
  const auto second = replace_substrings(replace_substrings(first, "*", "|"), "~", "!");
  EXPECT_EQ(parse_sets(first + second), std::vector(2, parse_single_set(first)));
  EXPECT_EQ(parse_sets(replace_substrings(first, "IEA*1*000000007~", "") + second),
            std::vector<std::string>({"IEA-missing", parse_single_set(first), parse_single_set(first)}));
  EXPECT_TRUE(parse_single_set(make_edifact("NAD+UNA+LUNA")).contains(R"("UNA","LUNA")"));
}

TEST(Pitfall33, ParsesBinarySegmentsAndStandaloneTa1) {
  const std::string data("~SE*\r\n\0", 7);
  for (const auto* start : {"BIN*7*", "BDS*B64*7*"})
    EXPECT_TRUE(parse_single_set(make_x12(start + data)).contains(to_hex(data)));
  for (const auto* invalid_segment : {"BIN*2*abc", "BIN*x*abc", "BIN*-1*", "BIN*999*abc"})
    EXPECT_EQ(parse_sets(make_x12(invalid_segment)).front(), "BIN-length") << invalid_segment;
  EXPECT_TRUE(parse_sets(isa + "TA1*000000001*270102*1200*A*000~IEA*0*000000007~").empty());
}

TEST(Pitfall34, CountsAreNumbersAndControlNumbersWrap) {
  EXPECT_TRUE(
      parse_single_set(replace_substrings(make_x12("N1*A"), "GE*1*7", "GE*001*0007")).starts_with('{'));
  EXPECT_EQ(x12::get_syntax().format_control_number(999'999'999), "999999999");
  EXPECT_EQ(x12::get_syntax().format_control_number(1'000'000'000), "000000001");
}

TEST(Pitfall36, ParsesReleaseCharacterUnaAndRepetition) {
  EXPECT_TRUE(parse_single_set(make_edifact("FTX+A?\?\?'B+\xfc??")).contains("\"A?'B\",\"\xc3\xbc?\""));
  const auto plain = make_edifact("FTX+A*B");
  const auto with_una = "UNA:|.? ~" + replace_substrings(replace_substrings(plain, "+", "|"), "'", "~");
  EXPECT_EQ(parse_sets(with_una + plain), std::vector(2, parse_single_set(plain)));
  EXPECT_TRUE(parse_single_set("UNA:+.?*'" + plain).contains(R"("A*B")"));
  EXPECT_TRUE(parse_single_set(make_edifact("FTX+A*B", "4")).contains(R"({"repeats":["A","B"]})"));
}

TEST(EnvelopeParser, RejectsEveryTruncatedPrefix) {
  for (const auto& interchange_text : {make_x12("BIN*2*ab"), "UNA:+.? '" + make_edifact("FTX+A")}) {
    for (std::size_t size = 0; size < interchange_text.size(); ++size)
      EXPECT_FALSE(parse_sets(interchange_text.substr(0, size), detect_test_syntax(interchange_text))
                       .at(0)
                       .starts_with('{'))
          << size;
  }
}

TEST(EnvelopeParser, RejectsOversizedSegment) {
  const auto text = isa + std::string(2 * limits::max_edi_segment_bytes, 'A');
  ChunkedSource source(text, limits::chunk_bytes);
  EXPECT_TRUE(is_failure(parse_envelopes(source, x12::get_syntax()), Code::too_large, "byte 106"));
}

InterchangeHeader make_test_header(const Syntax& syntax) {
  const bool x12 = &syntax == &x12::get_syntax();
  const EdiSettings settings{
      .character_set = "UNOW",
      .delimiters = x12 ? Delimiters{'*', '>', '^', 0, "~"} : Delimiters{'+', ':', '*', '?', "'"}};
  auto header = syntax.make_interchange_header(settings, "005010", x12 ? "" : "4");
  header.sender = header.receiver = {"ZZ", "ACME"};
  return header;
}

Result<std::string> build_test_interchange(const Syntax& syntax, const std::string& sets) {
  const EdiSettings settings;
  StringSink out;
  Writer writer(syntax, make_test_header(syntax), out);
  WB_TRY(writer.begin_interchange());
  WB_TRY(InterchangeBuilder(syntax, settings, "005010", writer).add_sets(Blob(sets)));
  WB_TRY(writer.finish());
  return out.text;
}

Element generate_element(const std::string& alphabet) {
  Element element;
  element.repeats.resize(*rc::gen::inRange<std::size_t>(1, 3));
  for (auto& repeat : element.repeats) {
    repeat.resize(*rc::gen::inRange<std::size_t>(1, 4));
    for (auto& value : repeat)
      value = *rc::gen::resize(5, rc::gen::container<std::string>(rc::gen::elementOf(alphabet)));
    // The writer omits trailing empty values, so the last one must not be empty.
    repeat.back() += 'Z';
  }
  return element;
}

TEST(Property, WrittenSetsRoundTripOrAreRejected) {
  EXPECT_TRUE(rc::check([](bool is_x12) {
    const auto& syntax = is_x12 ? x12::get_syntax() : edifact::get_syntax();
    const std::string alphabet = *rc::gen::element<std::string>("AB 1\"\\", "AB +:?'", "AB*>^~");
    std::string json =
        is_x12 ? R"({"segments":[["ST","850","0001"])" : R"({"segments":[["UNH","1","ORDERS"])";
    const auto count = *rc::gen::inRange(0, 4);
    for (int i = 0; i < count; ++i)
      json += ',' + encode_segment_json({"FTX", generate_element(alphabet), "", generate_element(alphabet)});
    const auto total = std::to_string(count + 2);
    json +=
        ',' +
        encode_segment_json(is_x12 ? SegmentValues{"SE", total, "0001"} : SegmentValues{"UNT", total, "1"}) +
        "]}";
    const auto text = build_test_interchange(syntax, json);
    RC_ASSERT(text.has_value() == (!is_x12 || json.find_first_of("*>^~") == std::string::npos));
    if (text)
      RC_ASSERT(parse_sets(*text, syntax, *rc::gen::inRange<std::size_t>(1, 200)) == std::vector{json});
  }));
}

TEST(Property, AckOfCorruptInterchangeAcceptsOnlyValidSets) {
  EXPECT_TRUE(rc::check([](bool is_x12) {
    auto text = is_x12 ? make_x12("BIN*2*ab") : make_edifact("FTX+A");
    const auto& syntax = detect_test_syntax(text);
    text[*rc::gen::inRange<std::size_t>(0, text.size())] = *rc::gen::elementOf(std::string("*~+'?:>9X "));
    ViewSource source(text);
    for (const auto envelopes = parse_envelopes(source, syntax).value();
         const auto& interchange : envelopes.interchanges) {
      for (const auto& pending_ack : syntax.list_pending_acks(interchange, AckMode::automatic)) {
        StringSink out;
        RC_PRE(syntax.write_acknowledgment(pending_ack, interchange, {}, out).has_value());
        ViewSource written(out.text);
        Scanner scanner(written);
        RC_PRE(syntax.detect_delimiters(scanner).has_value());
        AckReports reports;
        while (scanner.next()) syntax.parse_ack_segment(scanner.get_segment(), reports);
        RC_ASSERT(reports.items.size() == 1U);
        for (const auto& group : interchange.groups) {
          for (const auto& set : group.sets) {
            const bool is_valid = interchange.errors.empty() && group.errors.empty() && set.errors.empty();
            RC_ASSERT((reports.items[0].get_set_result(group, set).status == AckStatus::accepted) ==
                      is_valid);
          }
        }
      }
    }
  }));
}

TEST(Property, A997AcceptsEverySetOnlyIfItsCodeCountsAndSetCodesAgree) {
  EXPECT_TRUE(rc::check([] {
    const auto ack_code = *rc::gen::element<std::string>("A", "A", "E", "P", "R");
    const auto counts = *rc::gen::container<std::vector<int>>(3, rc::gen::element(2, 2, 2, 1, 3));
    const auto codes = *rc::gen::container<std::string>(2, rc::gen::element('A', 'A', 'E', 'R', '-'));
    std::vector<std::string> segments{"ST*997*1", "AK1*PO*7"};
    for (std::size_t index = 0; index < codes.size(); ++index) {
      if (codes[index] == '-') continue;
      segments.push_back("AK2*850*" + std::to_string(index));
      segments.push_back(std::string("AK5*") + codes[index]);
    }
    segments.push_back("AK9*" + ack_code);
    for (const int count : counts) segments.back() += '*' + std::to_string(count);
    const Delimiters delimiters{'*', '>', 0, 0, "~"};
    AckReports reports;
    for (const auto& text : segments) x12::get_syntax().parse_ack_segment({text, &delimiters}, reports);
    const auto& report = reports.items.at(0);
    const auto is_accepted = [&](const char* control) {
      return report.get_set_result({}, {{control}}).status != AckStatus::rejected;
    };
    const bool is_consistent =
        (ack_code == "A" || ack_code == "E") && counts == std::vector{2, 2, 2} && !codes.contains('R');
    // The engine compares AK902 with the two sets that were sent.
    RC_ASSERT((is_accepted("0") && is_accepted("1") && report.set_count == 2) == is_consistent);
  }));
}

}  // namespace
}  // namespace waybill::edi
