#include "protocols/edi/envelope.hpp"

#include <fmt/core.h>

#include <ranges>

namespace waybill::edi {

std::string SyntaxError::get_code_name() const {
  constexpr std::array names{"not-EDI", "element", "missing", "count",    "control-mismatch", "misplaced",
                             "bad-tag", "length",  "sender",  "receiver", "duplicate"};
  const std::string name = names.at(std::to_underlying(error_code));
  return is_tag(tag) ? tag + '-' + name : name;
}

std::string SyntaxError::to_string() const {
  if (segment_number == 0) return fmt::format("{}: {}", get_code_name(), message);
  return fmt::format("{}: {} (segment {}, byte {})", get_code_name(), message, segment_number, offset);
}

SyntaxErrors EnvelopeTree::collect_errors() const {
  std::multimap<std::uint64_t, SyntaxError> by_offset;
  const auto add_errors = [&](const SyntaxErrors& envelope_errors) {
    for (const auto& error : envelope_errors) by_offset.emplace(error.offset, error);
  };
  for (const auto& interchange : interchanges) {
    for (const auto& group : interchange.groups) {
      for (const auto& set : group.sets) add_errors(set.errors);
      add_errors(group.errors);
    }
    add_errors(interchange.errors);
  }
  add_errors(errors);
  const auto sorted_errors = std::views::values(by_offset);
  return {sorted_errors.begin(), sorted_errors.end()};
}

std::string format_identity(const EdiIdentity& identity) {
  return escape_unprintable(identity.qualifier.empty() ? identity.id
                                                       : identity.qualifier + ':' + identity.id);
}

}  // namespace waybill::edi
