#include "gateway/engine/monitoring/alert.hpp"

#include <fmt/core.h>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <ranges>

#include "gateway/model/field_names.hpp"

namespace waybill::engine {
namespace {

// An alert must be short enough for a chat message, and readable.
constexpr std::size_t max_groups_per_alert = 30;
constexpr std::size_t max_examples_per_group = 3;
constexpr std::size_t max_example_chars = 500;

std::string format_count(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

Alert build_alert(const std::string& installation, std::string_view kind, std::int64_t count,
                  const std::string& summary, const std::string& body, boost::json::array items) {
  Alert alert{fmt::format("Waybill {}: {}", installation, summary)};
  alert.text = alert.title + '\n' + body;
  // Chat services interpret angle brackets in `text` as links and mentions, and partners control part of the
  // text.
  std::string escaped_text;
  for (const char c : alert.text) escaped_text += c == '<' ? "‹" : c == '>' ? "›" : std::string(1, c);
  alert.json = boost::json::serialize(boost::json::object{{"kind", kind},
                                                          {"installation", installation},
                                                          {"at", format_time(get_wall_time())},
                                                          {"count", count},
                                                          {"text", escaped_text},
                                                          {kind, std::move(items)}});
  return alert;
}

}  // namespace

void FailureSummary::add_failure(const Fields& error) {
  ++total_count_;
  const GroupKey group_key{error.get(field::status_code), error.get(field::from), error.get(field::to)};
  if (groups_.size() == max_groups_per_alert && !groups_.contains(group_key)) return;
  auto& group = groups_[group_key];
  ++group.count;
  if (group.examples.size() < max_examples_per_group) group.examples.push_back(error);
}

Alert FailureSummary::make_alert(const std::string& installation) const {
  std::string body;
  boost::json::array items;
  auto unlisted_count = total_count_;
  for (const auto& [group_key, group] : groups_) {
    const auto& [code, from, to] = group_key;
    unlisted_count -= group.count;
    body += fmt::format("\n{} with statusCode {}{}\n", format_count(group.count, "failure"), code,
                        from.empty() ? "" : fmt::format(", from {} to {}", from, to));
    boost::json::array examples;
    for (const auto& error : group.examples) {
      const auto details = escape_unprintable(error.get(field::details).substr(0, max_example_chars));
      body += fmt::format("  {} (conversation {})\n", details, error.get(field::conversation));
      examples.push_back(boost::json::object{{field::conversation, error.get(field::conversation)},
                                             {field::transaction, error.get(field::transaction)},
                                             {field::details, details}});
    }
    items.push_back(boost::json::object{{field::status_code, parse_integer(code).value_or(0)},
                                        {field::from, from},
                                        {field::to, to},
                                        {"count", group.count},
                                        {"examples", std::move(examples)}});
  }
  if (unlisted_count > 0)
    body += fmt::format("\n{} of other kinds\n", format_count(unlisted_count, "failure"));
  return build_alert(installation, "failures", total_count_, format_count(total_count_, "failure"), body,
                     std::move(items));
}

Alert make_certificate_alert(const std::string& installation,
                             const std::vector<ConfiguredCertificate>& expiring, Time now) {
  std::string body = "\n";
  boost::json::array items;
  for (const auto& entry : expiring | std::views::take(max_groups_per_alert)) {
    body += "  " + describe_expiry(entry, now) + '\n';
    items.push_back(boost::json::object{{"use", to_string(entry.use)},
                                        {"owner", entry.owner},
                                        {"description", entry.certificate.get_description()},
                                        {"expiresAt", format_time(entry.expires_at)}});
  }
  body += "\nAdd a successor for each. `waybill cert show` lists them all.\n";
  const auto count = std::ssize(expiring);
  return build_alert(installation, "certificates", count, format_count(count, "certificate") + " to renew",
                     body, std::move(items));
}

}  // namespace waybill::engine
