#include "gateway/model/subject.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <regex>

namespace waybill {
namespace {

rc::Gen<std::string> generate_subject(const std::vector<std::string>& elements) {
  const auto list =
      rc::gen::nonEmpty(rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(elements)));
  return rc::gen::map(rc::gen::resize(4, list), [](const auto& parts) { return join(parts, "."); });
}

bool matches_by_regex(const std::string& pattern, const std::string& subject) {
  std::string expression;
  for (const char c : pattern)
    expression += c == '.' ? "\\." : c == '*' ? "[^.]+" : c == '>' ? ".+" : std::string(1, c);
  return std::regex_match(subject, std::regex(expression));
}

RC_GTEST_PROP(Subject, IndexAgreesWithRegularExpressions, ()) {
  auto patterns = *rc::gen::resize(
      8, rc::gen::container<std::vector<std::string>>(generate_subject({"a", "A", "b", "*"})));
  const auto subject = *generate_subject({"a", "A", "b"});
  SubjectIndex index;
  std::vector<std::int64_t> expected;
  for (std::int64_t i = 0; i < std::ssize(patterns); ++i) {
    if (*rc::gen::arbitrary<bool>()) patterns[i] += ".>";
    index.add(patterns[i], i);
    if (matches_by_regex(patterns[i], subject)) expected.push_back(i);
  }
  auto actual = index.match(subject);
  std::ranges::sort(actual);
  RC_ASSERT(actual == expected);
}

TEST(Subject, EnforcesRendezvousLengthLimits) {
  EXPECT_TRUE(check_subject(std::string(252, 'a') + ".bc"));
  EXPECT_FALSE(check_subject(std::string(252, 'a') + ".bcd"));
  EXPECT_FALSE(check_subject(std::string(253, 'a')));
}

TEST(Subject, RejectsMalformedPatterns) {
  for (const auto* pattern : {"", ".a", "a.", "a..b", "a b", "a.>.b", "a*", "a.b>", "a\n"}) {
    EXPECT_FALSE(check_pattern(pattern)) << pattern;
  }
  EXPECT_TRUE(check_pattern("a.*.>"));
  EXPECT_FALSE(check_subject("a.*"));
}

TEST(Subject, InstallationParsesOnlyItsOwnSubjects) {
  const Installation acme("AX.BC", "ACME");
  EXPECT_EQ(acme.parse(acme.subject("EZComm", Suffix::responder_ack))->suffix, Suffix::responder_ack);
  EXPECT_FALSE(acme.parse("AX.BC.ACME.EZComm.initiator.request"));
  EXPECT_FALSE(acme.parse("AX.BC.ACME.ERROR"));
  EXPECT_FALSE(acme.owns_subject("AX.BC.ACME2.EZComm.ERROR"));
}

}  // namespace
}  // namespace waybill
