#include "protocols/edi/ack_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "protocols/edi/limits.hpp"

namespace waybill::edi {
namespace {

// The keys of AckReport::listed_results that apply to a set, the most specific first.
std::array<std::string, 3> get_lookup_keys(const Group& group, const TransactionSet& set) {
  return {make_set_key(group.control_number, set.control_number), make_set_key("", set.control_number),
          make_set_key(group.control_number, "")};
}

}  // namespace

void AckResult::add_error(std::string_view error) {
  constexpr std::size_t max_error_count = 20;
  if (errors.size() < max_error_count)
    errors.push_back(escape_unprintable(error.substr(0, limits::max_edi_header_bytes)));
}

AckResult AckReport::get_set_result(const Group& group, const TransactionSet& set) const {
  for (const auto& name : get_lookup_keys(group, set)) {
    const auto found = listed_results.find(name);
    if (found == listed_results.end()) continue;
    auto result = found->second;
    for (const auto& error : overall_result.errors) result.add_error(error);
    return result;
  }
  return overall_result;
}

std::int64_t AckReport::count_listed(AckStatus status) const {
  return std::ranges::count(std::views::values(listed_results), status, &AckResult::status);
}

void AckReport::reject_all(std::string_view reason) {
  const auto reject = [](AckResult& result) {
    result.status = AckStatus::rejected;
    result.is_receipt_only = false;
  };
  reject(overall_result);
  std::ranges::for_each(std::views::values(listed_results), reject);
  overall_result.add_error(reason);
  is_conclusive = true;
}

std::vector<std::string> AckReport::find_unknown(const std::vector<const Group*>& groups) const {
  if (listed_results.empty()) return {};
  std::set<std::string_view> matched_keys;
  for (const auto* group : groups) {
    for (const auto& set : group->sets) {
      for (const auto& name : get_lookup_keys(*group, set)) {
        const auto found = listed_results.find(name);
        if (found != listed_results.end() && (found->second.type.empty() || found->second.type == set.type))
          matched_keys.insert(found->first);
      }
    }
  }
  std::vector<std::string> unknown;
  for (const auto& [name, result] : listed_results) {
    if (!matched_keys.contains(name)) unknown.push_back(result.label);
  }
  return unknown;
}

std::string make_set_key(std::string_view group, std::string_view set) {
  return fmt::format("{}\n{}", normalize_control_number(group), normalize_control_number(set));
}

AckReport& AckReports::begin_report(AckReport report) {
  current_group.clear();
  current_result = nullptr;
  return items.emplace_back(std::move(report));
}

void AckReports::add_listed_set(std::string_view set, std::string_view type) {
  current_segment.clear();
  const bool has_capacity = !items.empty() && items.back().listed_results.size() < limits::max_edi_set_count;
  current_result = nullptr;
  if (!has_capacity) return;
  const auto [entry, is_inserted] = items.back().listed_results.try_emplace(make_set_key(current_group, set));
  if (!is_inserted) items.back().lists_set_twice = true;
  current_result = &entry->second;
  current_result->status = AckStatus::rejected;
  current_result->type = type;
  current_result->label = set.empty() ? "group " + current_group : fmt::format("set {} {}", type, set);
}

std::string describe_error_code(std::initializer_list<CodeDescription> table, std::string_view tag,
                                std::string_view code) {
  const auto* const found = std::ranges::find(table, normalize_control_number(code), &CodeDescription::code);
  return fmt::format("{} ({} code {})", found == table.end() ? "an error" : found->description, tag, code);
}

}  // namespace waybill::edi
