#include <algorithm>

#include "gateway/model/subject.hpp"
#include "tests/fuzz/targets/support.hpp"

// The input is a subject followed by patterns, one per line.
namespace waybill::fuzz {
namespace {

// Reference implementation of the matching rule, against which SubjectIndex is checked.
bool matches_reference(std::string_view pattern, std::string_view subject) {
  const auto pattern_elements = split(pattern, '.');
  const auto subject_elements = split(subject, '.');
  for (std::size_t i = 0; i < std::min(pattern_elements.size(), subject_elements.size()); ++i) {
    if (pattern_elements[i] == ">") return true;
    if (pattern_elements[i] != "*" && pattern_elements[i] != subject_elements[i]) return false;
  }
  return pattern_elements.size() == subject_elements.size();
}

bool run_subjects(std::string_view input) {
  const auto lines = split(input, '\n');
  const auto subject = lines.front();
  if (const auto status = check_subject(subject); !status) return reject_input(status.error());
  const Installation installation("AX.BC", "ACME");
  if (const auto address = installation.parse(subject))
    require_equal(installation.subject(address->standard, address->suffix), subject, "an address comes back");
  SubjectIndex index;
  std::vector<std::int64_t> expected;
  for (std::int64_t pattern_id = 0; const auto pattern : lines) {
    if (const auto status = check_pattern(pattern); !status) {
      check_rejection(status.error());
      continue;
    }
    index.add(pattern, ++pattern_id);
    if (matches_reference(pattern, subject)) expected.push_back(pattern_id);
  }
  auto actual = index.match(subject);
  std::ranges::sort(actual);
  require(actual == expected, "the index finds each matching pattern once");
  return true;
}

std::vector<std::string> make_subjects_seeds() {
  return {"AX.BC.ACME.EZComm.INITIATOR.REQUEST\nAX.BC.*.EZComm.>\nAX.>\n*.BC",
          "a.ä.c\n>\n*.*.*\na.ä.c.>\na*"};
}

}  // namespace

Target make_subjects_target() { return {run_subjects, make_subjects_seeds}; }

}  // namespace waybill::fuzz
