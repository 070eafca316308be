#pragma once

#include <map>
#include <string>
#include <vector>

// The parsers under test, for libFuzzer and for the unit test that replays its findings.
namespace waybill::fuzz {

struct Target {
  // Returns whether the parser accepted the input, and throws if an invariant is violated.
  bool (*run)(std::string_view input);
  // Returns inputs that the parser accepts.
  std::vector<std::string> (*make_seeds)();
};

// Returns all targets, keyed by name.
const std::map<std::string, Target>& get_targets();

}  // namespace waybill::fuzz
