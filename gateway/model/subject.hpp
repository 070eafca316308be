#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "gateway/base/enum_names.hpp"
#include "gateway/base/result.hpp"

// Validation and matching of subjects and subject patterns.
namespace waybill {

// Validates a subject for publishing: dot-separated elements without wildcards.
Status check_subject(std::string_view subject);
// Validates a pattern for listening: `*` matches one element, and a final `>` matches one or more.
Status check_pattern(std::string_view pattern);
bool matches_pattern(std::string_view pattern, std::string_view subject);

// A trie of patterns. Lookup time depends on the matching patterns, not on the total number. Not
// synchronized.
class SubjectIndex {
 public:
  void add(std::string_view pattern, std::int64_t value);
  std::vector<std::int64_t> match(std::string_view subject) const;

 private:
  void collect_matches(const std::vector<std::string_view>& elements, std::size_t index,
                       std::vector<std::int64_t>& matched_values) const;

  std::map<std::string, std::unique_ptr<SubjectIndex>, std::less<>> children_;
  std::vector<std::int64_t> values_;
};

enum class Suffix {
  initiator_request,
  initiator_response,
  initiator_ack,
  responder_request,
  responder_response,
  responder_ack,
  error
};
constexpr auto get_enum_names(Suffix) {
  return std::array{"INITIATOR.REQUEST",  "INITIATOR.RESPONSE", "INITIATOR.ACK", "RESPONDER.REQUEST",
                    "RESPONDER.RESPONSE", "RESPONDER.ACK",      "ERROR"};
}

// The subjects of one installation: prefix.installation.standard.SUFFIX.
class Installation {
 public:
  struct Address {
    std::string standard;
    Suffix suffix;
  };

  Installation(const std::string& prefix, const std::string& name)
      : subject_prefix_(prefix + '.' + name + '.') {}

  std::string subject(std::string_view standard, Suffix suffix) const;
  bool owns_subject(std::string_view subject) const { return subject.starts_with(subject_prefix_); }
  // Returns nullopt unless `subject` belongs to this installation.
  std::optional<Address> parse(std::string_view subject) const;

 private:
  std::string subject_prefix_;
};

}  // namespace waybill
