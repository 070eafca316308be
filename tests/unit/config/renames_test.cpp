#include "gateway/config/renames.hpp"

#include <gtest/gtest.h>

#include <random>
#include <ranges>
#include <set>

#include "tests/unit/config/support.hpp"

namespace waybill::config {
namespace {

TradingConfig parse_partners(const std::string& partners) {
  return get_value_or_throw(parse_on_gateway("partners: {" + partners + "}")).trading;
}

// Applies each list of partners in order. The diagnostics of the last one are written to `diagnostic_text`.
TradingConfig apply_in_order(const std::vector<std::string>& revisions, std::string& diagnostic_text) {
  TradingConfig current;
  for (const auto& partners : revisions) {
    EXPECT_EQ(diagnostic_text, "");
    auto next = parse_partners(partners);
    for (const auto& diagnostic : assign_storage_names(current, next)) diagnostic_text += diagnostic.format();
    current = std::move(next);
  }
  return current;
}

TEST(Renames, RejectsAmbiguousOrUndeclaredRenames) {
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases{
      {{"a: {as2_id: A}", "b: {as2_id: A}"}, "renamed_from: a"},
      {{"a: {as2_id: A}", "b: {as2_id: A, renamed_from: misspelled}"}, "renamed_from: a"},
      {{"a: {as2_id: A}", "a: {as2_id: OTHER}, b: {as2_id: A}"}, "renamed_from: a"},
      {{"a: {as2_id: A}, b: {as2_id: B}", "b: {as2_id: A, renamed_from: a}"}, "cannot be merged"},
      {{"a: {}", "b: {renamed_from: a}", "b: {}, c: {renamed_from: a}"}, "already renamed"},
      {{"a: {as2_id: A}", "b: {as2_id: A, renamed_from: a}, a: {as2_id: NEW}",
        "c: {as2_id: A, renamed_from: a}, a: {as2_id: NEW}"},
       "renamed_from: b"}};
  for (const auto& [revisions, expected] : cases) {
    std::string diagnostic_text;
    apply_in_order(revisions, diagnostic_text);
    EXPECT_TRUE(diagnostic_text.contains(expected)) << revisions.back() << ": " << diagnostic_text;
  }
}

TEST(Renames, KeepsStorageNameOfPartyB) {
  const std::string swapped = "a: {as2_id: B, renamed_from: b}, b: {as2_id: A, renamed_from: a}";
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases{
      {{"a: {as2_id: A}", "b: {as2_id: B}"}, "b"},
      {{"a: {}", "x: {renamed_from: a}", "b: {renamed_from: a}"}, "a"},
      {{"a: {}", "b: {renamed_from: a}", "", "b: {}"}, "a"},
      {{"a: {}", "", "b: {renamed_from: a}"}, "a"},
      {{"a: {}", "b: {renamed_from: a}", "a: {}, b: {}", "a: {}, b: {renamed_from: a}"}, "a"},
      {{"a: {as2_id: A}, b: {as2_id: B}", swapped, swapped}, "a"},
      {{"a: {as2_id: A}, b: {as2_id: B}", swapped,
        "a: {as2_id: A, renamed_from: b}, b: {as2_id: B, renamed_from: a}"},
       "b"}};
  for (const auto& [revisions, expected] : cases) {
    std::string diagnostic_text;
    EXPECT_EQ(apply_in_order(revisions, diagnostic_text).partners.at("b").storage_name, expected)
        << revisions.back();
    EXPECT_EQ(diagnostic_text, "");
  }
}

// Adds, removes, renames or rolls back. Each added partner gets an `as2_id` of its own.
TradingConfig make_random_change(const std::vector<TradingConfig>& revisions, std::mt19937& random) {
  const auto& current = revisions.back();
  if (random() % 5 == 0) {
    auto rollback_revision = revisions.at(random() % revisions.size());
    merge_name_history(current, rollback_revision);
    return rollback_revision;
  }
  TradingConfig next{.partners = current.partners};
  for (auto& partner : std::views::values(next.partners)) partner.renamed_from.clear();
  const std::string name(1, static_cast<char>('a' + random() % 4));
  const std::string new_name(1, static_cast<char>('a' + random() % 4));
  auto entry = next.partners.extract(name);
  if (!entry) {
    next.partners[name].name = name;
    next.partners[name].as2_id = std::to_string(revisions.size());
  } else if (!current.partners.contains(new_name)) {
    entry.key() = entry.mapped().name = new_name;
    entry.mapped().renamed_from = name;
    next.partners.insert(std::move(entry));
  }
  EXPECT_TRUE(assign_storage_names(current, next).empty());
  return next;
}

TEST(Renames, StorageNamesAreStableAndDistinctUnderRandomChanges) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::vector<TradingConfig> revisions(1);
    std::map<std::string, std::string> storage_name_by_as2_id;
    while (revisions.size() < 30) {
      const auto& next = revisions.emplace_back(make_random_change(revisions, random));
      TradingConfig reloaded{.partners = next.partners};
      for (auto& [name, partner] : reloaded.partners) partner.storage_name = name;
      load_name_history(serialize_name_history(next), reloaded);
      std::set<std::string> used_storage_names;
      for (const auto& [name, partner] : next.partners) {
        const auto& storage_name = partner.storage_name;
        ASSERT_EQ(storage_name_by_as2_id.try_emplace(partner.as2_id, storage_name).first->second,
                  storage_name);
        ASSERT_TRUE(used_storage_names.insert(storage_name).second);
        ASSERT_EQ(next.partner_names.get_name(storage_name), name);
        ASSERT_EQ(reloaded.partners.at(name).storage_name, storage_name);
      }
    }
  }
}

}  // namespace
}  // namespace waybill::config
