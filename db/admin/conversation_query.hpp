#pragma once

#include "db/sql/session.hpp"
#include "gateway/interfaces/reports.hpp"

namespace waybill::db {

// Builds the SQL that finds a filter's conversations through the most suitable index. The SQL text depends
// only on which filter fields are set, so each variant has its own prepared plan.
class ConversationQuery {
 public:
  explicit ConversationQuery(const ConversationFilter& filter);

  // Selects one page of ids, in order.
  const std::string& get_sql() const { return sql_; }
  const std::vector<std::string>& get_parameters() const { return parameters_; }

 private:
  template <typename Value>
  std::string bind(const Value& value, std::string_view type) {
    parameters_.push_back(Session::encode_parameter(value));
    return "$" + std::to_string(parameters_.size()) + "::" + std::string(type);
  }

  void build_conditions(const ConversationFilter& filter);
  void restrict_to_page(const std::string& after);
  std::string build_term_query(const std::string& table, const std::string& term,
                               const std::string& value) const;
  std::string build_text_query(const ConversationFilter& filter);
  std::string filter_candidates(const std::string& candidates) const;
  std::string build_kind_query() const;
  std::string build_column_query() const;
  std::string build_id_range_condition(const std::string& id) const;
  std::string build_newest_query(const std::string& index_condition) const;

  std::vector<std::string> parameters_;
  std::string limit_;
  std::string min_id_;
  std::string id_upper_bound_;
  // Conditions on a row `c`. They are written so that no index applies, which keeps the planner from choosing
  // a wrong one.
  std::string kind_conditions_ = "true";
  std::string other_conditions_ = "true";
  std::string partner_parameter_;
  // A condition on a row of `failures`, or empty.
  std::string failure_period_condition_;
  // The filter's states, unless completed is among them.
  std::vector<State> incomplete_states_;
  std::string sql_;
};

// Returns a condition that is true if `term` starts with, and is longer than, the SQL parameter `text`.
std::string build_prefix_condition(const std::string& term, const std::string& text);

inline const std::string business_key_term = "search_term(value) COLLATE \"C\"";

}  // namespace waybill::db
