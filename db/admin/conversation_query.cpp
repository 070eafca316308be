#include "db/admin/conversation_query.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace waybill::db {
namespace {

// An id is made a moment before its conversation starts.
constexpr std::chrono::minutes id_lead{1};

// So many of a term's conversations are tried before the filter's other parts take the lead.
constexpr int term_tries = 5000;

constexpr const char* lowest_id = "'00000000-0000-0000-0000-000000000000'::uuid";
constexpr const char* highest_id = "'ffffffff-ffff-ffff-ffff-ffffffffffff'::uuid";

// Our own Message-IDs hold their conversation's id.
Id id_within(std::string_view text) {
  const auto length = Id().text().size();
  for (; text.size() >= length; text.remove_prefix(1)) {
    if (const auto id = Id::parse(text.substr(0, length))) return *id;
  }
  return {};
}

}  // namespace

std::string longer_terms(const std::string& term, const std::string& text) {
  return fmt::format(
      "search_term({1}) <> '' AND {0} > search_term({1}) || chr(1) "
      "AND {0} < search_term({1}) || chr(1114111)",
      term, text);
}

ConversationQuery::ConversationQuery(const ConversationFilter& filter) {
  gather(filter);
  if (!filter.text.empty()) {
    sql_ = by_text(filter);
    return;
  }
  restrict_to_page(filter.after ? bind(*filter.after, "uuid") : highest_id);
  const auto found =
      filter.transaction_id.empty()
          ? by_columns()
          : by_term("search_terms", "term", "search_term(" + bind(filter.transaction_id, "text") + ")");
  sql_ = fmt::format("SELECT id FROM ({}) found (id) ORDER BY id DESC LIMIT {}", found, limit_);
}

void ConversationQuery::restrict_to_page(const std::string& after) {
  id_below_ = fmt::format("least({}, {})", id_below_, after);
}

void ConversationQuery::gather(const ConversationFilter& filter) {
  if (std::ranges::count(filter.states, State::completed) == 0) unfinished_ = filter.states;
  const auto equal = [&](std::string& conditions, std::string_view column, std::string_view value) {
    if (!value.empty()) conditions += fmt::format(" AND c.{} || '' = {}", column, bind(value, "text"));
  };
  equal(of_kind_, "partner", filter.partner);
  if (!filter.partner.empty()) partner_ = fmt::format("${}::text", parameters_.size());
  equal(of_kind_, "role", filter.role ? name_of(*filter.role) : "");
  equal(of_kind_, "standard", filter.standard);
  equal(of_kind_, "operation", filter.operation);
  if (filter.direction) {
    of_kind_ += " AND conversation_direction(c.role, c.standard, c.operation) = " +
                bind(name_of(*filter.direction), "text");
  }
  equal(others_, "host", filter.host);
  equal(others_, "transaction_id", filter.transaction_id);
  if (!filter.states.empty())
    others_ += fmt::format(" AND c.state = ANY({})", bind(Column(filter.states, name_of<State>), "text[]"));
  if (filter.resent) {
    others_ += fmt::format(
        " AND {} EXISTS (SELECT FROM events e WHERE e.conversation = c.id AND e.kind = 'resent-as' OFFSET 0)",
        *filter.resent ? "" : "NOT");
  }
  if (filter.since) others_ += " AND c.created_at >= " + bind(*filter.since, "timestamptz");
  if (filter.until) others_ += " AND c.created_at < " + bind(*filter.until, "timestamptz");
  if (filter.failed_since || filter.failed_until) {
    failure_period_ = "true";
    if (filter.failed_since) failure_period_ += " AND at >= " + bind(*filter.failed_since, "timestamptz");
    if (filter.failed_until) failure_period_ += " AND at < " + bind(*filter.failed_until, "timestamptz");
    others_ += fmt::format(" AND (SELECT {} FROM failures WHERE conversation = c.id)", failure_period_);
  }

  Id below;
  below.bytes.fill(0xff);
  if (filter.until) below = Id::first_at(std::max(*filter.until + std::chrono::seconds(1), Time()));
  id_below_ = bind(below, "uuid");
  least_id_ = bind(Id::first_at(std::max(filter.since.value_or(Time()) - id_lead, Time())), "uuid");
  limit_ = bind(filter.limit, "int");
}

std::string ConversationQuery::in_range(const std::string& id) const {
  return fmt::format("{0} >= {1} AND {0} < {2}", id, least_id_, id_below_);
}

std::string ConversationQuery::newest(const std::string& indexed) const {
  return fmt::format(
      "(SELECT c.id FROM conversations c WHERE {} AND {} AND {} AND {} ORDER BY c.id DESC LIMIT {})", indexed,
      in_range("c.id"), of_kind_, others_, limit_);
}

// `candidates` selects a column `conversation`, in descending order.
std::string ConversationQuery::filter_candidates(const std::string& candidates) const {
  return fmt::format(R"((
      SELECT DISTINCT conversation FROM ({}) candidates
      WHERE EXISTS (SELECT FROM conversations c WHERE c.id = candidates.conversation AND {} AND {} OFFSET 0)
      ORDER BY conversation DESC LIMIT {}))",
                     candidates, of_kind_, others_, limit_);
}

std::string ConversationQuery::by_columns() const {
  if (!failure_period_.empty()) {
    return filter_candidates(
        fmt::format("SELECT * FROM (SELECT conversation FROM failures WHERE {} OFFSET 0) period WHERE {} "
                    "ORDER BY conversation DESC OFFSET 0",
                    failure_period_, in_range("conversation")));
  }
  if (unfinished_.empty()) return of_kind_ == "true" ? newest("true") : by_kind();
  std::vector<std::string> each;
  each.reserve(unfinished_.size());
  for (const auto state : unfinished_) each.push_back(newest(fmt::format("c.state = '{}'", name_of(state))));
  return join(each, " UNION ALL ");
}

std::string ConversationQuery::by_term(const std::string& table, const std::string& term,
                                       const std::string& value) const {
  const auto holders = fmt::format("SELECT conversation FROM {} WHERE {} = {}", table, term, value);
  const auto in_order = holders + " AND " + in_range("conversation") + " ORDER BY conversation DESC";
  if (unfinished_.empty() && of_kind_ == "true" && failure_period_.empty())
    return filter_candidates(in_order);
  // A file name may be that of every other conversation, and none of them the filter's.
  auto led_by_columns = *this;
  led_by_columns.others_ += " AND EXISTS (" + holders + " AND conversation = c.id OFFSET 0)";
  return fmt::format(R"((
      WITH tried AS MATERIALIZED {}
      SELECT * FROM tried UNION
      SELECT * FROM ({}) rest WHERE (SELECT count(*) FROM tried) < {} AND EXISTS ({} OFFSET {})))",
                     filter_candidates(fmt::format("{} LIMIT {}", in_order, term_tries)),
                     led_by_columns.by_columns(), limit_, in_order, term_tries);
}

// A conversation's rank is 0 if the text is its id or one of its values, 1 if it is a number inside a value,
// and 2 if it is only the start of either. Pages run through the ranks, so the cursor's own rank tells where
// to go on.
std::string ConversationQuery::by_text(const ConversationFilter& filter) {
  const auto words = bind(filter.text, "text");
  const auto named_id = bind(id_within(filter.text), "uuid");
  const auto whole_term = fmt::format("nullif(search_term({}), '')", words);
  const auto partial_term = whole_term + " || chr(1)";
  const auto select_rank = [&](const std::string& id) {
    const auto has_term = [&](std::string_view table, std::string_view term, std::string_view value) {
      return fmt::format("EXISTS (SELECT FROM {} WHERE {} = {} AND conversation = {} OFFSET 0)", table, term,
                         value, id);
    };
    return fmt::format("(SELECT CASE WHEN {} = {} OR {} OR {} THEN 0 WHEN {} THEN 1 ELSE 2 END)", id,
                       named_id, has_term("search_terms", "term", whole_term),
                       has_term("business_keys", business_key_term, whole_term),
                       has_term("search_terms", "term", partial_term));
  };
  const auto after = filter.after ? bind(*filter.after, "uuid") : "";
  const auto restrict_to_rank = [&](int rank) {
    auto query = *this;
    if (rank > 0) query.others_ += fmt::format(" AND {} = {}", select_rank("c.id"), rank);
    if (filter.after) {
      query.restrict_to_page(
          fmt::format("(SELECT CASE sign({} - {}) WHEN -1 THEN {} WHEN 0 THEN {} ELSE {} END)",
                      select_rank(after), rank, highest_id, after, lowest_id));
    }
    return query;
  };
  const auto select_by_prefix = [&](const std::string& table, const std::string& term) {
    return fmt::format("(SELECT conversation FROM {} WHERE {} ORDER BY {} DESC LIMIT {})", table,
                       longer_terms(term, words), term, prefix_matches);
  };
  const auto exact = restrict_to_rank(0);
  return fmt::format(R"(
      SELECT id FROM (SELECT *, 0 FROM ({} UNION {} UNION {}) exact_matches
                      UNION ALL SELECT *, 1 FROM {} partial_matches
                      UNION ALL SELECT *, 2 FROM {} prefix_matches) found (id, rank)
      ORDER BY rank, id DESC LIMIT {})",
                     exact.by_term("search_terms", "term", whole_term),
                     exact.by_term("business_keys", business_key_term, whole_term),
                     exact.newest("c.id = " + named_id),
                     restrict_to_rank(1).by_term("search_terms", "term", partial_term),
                     restrict_to_rank(2).newest(fmt::format(
                         "c.id = ANY(ARRAY({} UNION ALL {}))", select_by_prefix("search_terms", "term"),
                         select_by_prefix("business_keys", business_key_term))),
                     limit_);
}

// Skips through the index from one combination of its columns to the next, and merges those that fit.
std::string ConversationQuery::by_kind() const {
  return fmt::format(R"(
      WITH RECURSIVE kinds AS (
        (SELECT {0} FROM conversations WHERE partner >= {1} ORDER BY {0} LIMIT 1)
        UNION ALL
        SELECT following.* FROM kinds k, LATERAL (
          SELECT {0} FROM conversations WHERE ({0}) > (k.partner, k.role, k.standard, k.operation)
          ORDER BY {0} LIMIT 1) following
        WHERE {2}),
      latest AS (
        SELECT k.* FROM (SELECT * FROM kinds c WHERE {3}) k, LATERAL ({4} LIMIT 1) head
        ORDER BY head.id DESC LIMIT {5})
      SELECT page.id FROM latest k, LATERAL ({4} LIMIT {5}) page)",
                     "partner, role, standard, operation", partner_.empty() ? "''" : partner_,
                     partner_.empty() ? "true" : "k.partner = " + partner_, of_kind_,
                     fmt::format(R"(
          SELECT c.id FROM conversations c
          WHERE (c.partner, c.role, c.standard, c.operation) = (k.partner, k.role, k.standard, k.operation)
            AND {} AND {} ORDER BY c.id DESC)",
                                 in_range("c.id"), others_),
                     limit_);
}

}  // namespace waybill::db
