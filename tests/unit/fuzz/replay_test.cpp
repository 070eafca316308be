#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "tests/fuzz/target.hpp"

namespace waybill::fuzz {
namespace {

TEST(Fuzz, SeedsAreAcceptedAndPrefixesKeepInvariants) {
  constexpr std::size_t prefix_count = 20;
  for (const auto& [name, target] : get_targets()) {
    for (const auto& seed : target.make_seeds()) {
      SCOPED_TRACE(name + ": " + testing::PrintToString(seed));
      EXPECT_TRUE(target.run(seed));
      for (std::size_t prefix_index = 0; prefix_index < prefix_count; ++prefix_index)
        EXPECT_NO_THROW(target.run(seed.substr(0, seed.size() * prefix_index / prefix_count)));
    }
  }
}

// The file name of a finding starts with the name of its fuzz target.
TEST(Fuzz, FindingsDoNotRegress) {
  for (const auto& finding : std::filesystem::directory_iterator("tests/fuzz/findings")) {
    const auto name = finding.path().filename().string();
    std::ifstream file(finding.path(), std::ios::binary);
    const std::string input(std::istreambuf_iterator<char>(file), {});
    EXPECT_NO_THROW(get_targets().at(name.substr(0, name.find('-'))).run(input)) << name;
  }
}

}  // namespace
}  // namespace waybill::fuzz
