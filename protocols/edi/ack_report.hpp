#pragma once

#include <map>

#include "gateway/model/edi_state.hpp"
#include "protocols/edi/envelope.hpp"

// The parsed content of a partner's acknowledgments, in one model for X12 and EDIFACT.
namespace waybill::edi {

struct AckResult {
  AckStatus status = AckStatus::accepted;
  // The acknowledgment only confirms receipt; a later one reports the status.
  bool is_receipt_only = false;
  // The type of the set, if the acknowledgment names it.
  std::string type;
  // "set 850 0042", as the acknowledgment spells it.
  std::string label;
  // Human-readable descriptions.
  std::vector<std::string> errors;

  void add_error(std::string_view error);
};

// The acknowledgment of one group (997, 999) or one interchange (TA1, CONTRL).
struct AckReport {
  std::string type;
  bool is_group_level = false;
  std::string control_number;
  // Of the acknowledged group.
  std::string functional_id;
  // False if it only confirms receipt, and a later acknowledgment reports the status of the sets.
  bool is_conclusive = false;
  // The number of sets in the group, according to AK902.
  std::optional<std::int64_t> set_count;
  // The date and time of the interchange, according to TA102 and TA103.
  std::string timestamp;
  // CONTRL action 3: it must list a rejected group or set.
  bool announces_rejection = false;
  // Its status applies to the sets that are not in `listed_results`.
  AckResult overall_result;
  // Keyed by make_set_key().
  std::map<std::string, AckResult> listed_results;
  bool lists_set_twice = false;

  AckResult get_set_result(const Group& group, const TransactionSet& set) const;
  // Counts the listed groups and sets that have `status`.
  std::int64_t count_listed(AckStatus status) const;
  // For an acknowledgment that contradicts itself or what was sent, and so proves no acceptance.
  void reject_all(std::string_view reason);
  // The labels of the listed sets and groups that are not among `groups`.
  std::vector<std::string> find_unknown(const std::vector<const Group*>& groups) const;
};

// An empty `set` denotes the entire group.
std::string make_set_key(std::string_view group, std::string_view set);

// The reports parsed so far, and the parser state.
struct AckReports {
  std::vector<AckReport> items;
  // The group, set and segment to which the following segments refer.
  std::string current_group;
  AckResult* current_result = nullptr;
  std::string current_segment;

  AckReport& begin_report(AckReport report);
  // The set counts as rejected until its status is parsed.
  void add_listed_set(std::string_view set, std::string_view type);
};

struct CodeDescription {
  std::string_view code;
  std::string_view description;
};

// "the segment count is wrong (AK5 code 4)"
std::string describe_error_code(std::initializer_list<CodeDescription> table, std::string_view tag,
                                std::string_view code);

}  // namespace waybill::edi
