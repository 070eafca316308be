#include <algorithm>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "gateway/config/pki/certificates.hpp"
#include "gateway/config/reader.hpp"

namespace waybill::config {
namespace {

using Json = boost::json::value;

std::string get_section_string(const Json& section, std::string_view key) {
  const auto* value = section.as_object().if_contains(key);
  return value != nullptr && value->is_string() ? std::string(value->get_string()) : "";
}

std::string summarize_string(std::string_view text) {
  constexpr std::size_t max_chars = 120;
  if (is_secret_reference(text)) return "(secret)";
  if (text.starts_with("-----BEGIN CERTIFICATE")) return describe_certificates(text);
  if (text.size() > max_chars || !is_printable(text)) return "(" + std::to_string(text.size()) + " bytes)";
  return std::string(text);
}

// Sections nested deeper than `max_depth` are shown as {...}.
std::string summarize_value(const Json& value, int max_depth = 2) {
  if (value.is_string()) return summarize_string(value.get_string());
  if (value.is_primitive()) return boost::json::serialize(value);
  StringList parts;
  if (value.is_array()) {
    for (const auto& item : value.get_array()) parts.push_back(summarize_value(item, max_depth));
    return '[' + join(parts, ", ") + ']';
  }
  if (max_depth == 0) return "{...}";
  for (const auto& entry : value.get_object()) {
    parts.push_back(std::string(entry.key()) + ": " + summarize_value(entry.value(), max_depth - 1));
  }
  return '{' + join(parts, ", ") + '}';
}

// Converts a list of sections to a map keyed by their identifying values, so that an insertion does not
// change the other entries.
boost::json::object index_by_identity(const Json& list) {
  boost::json::object items;
  if (list.is_null()) return items;
  std::map<std::string, int> label_counts;
  for (auto item : list.get_array()) {
    StringList parts;
    for (const auto* key : {"host", "partner", "standard", "certificate", "transport"}) {
      const auto part = get_section_string(item, key);
      if (part.empty()) continue;
      parts.push_back(key == std::string_view("certificate") ? describe_certificates(part) : part);
      // The label replaces the value, except for a certificate chain, of which the label names only the first
      // certificate.
      if (part.find("-----BEGIN", 1) == std::string::npos) item.as_object().erase(key);
    }
    auto label = join(parts, "/");
    if (const auto count = ++label_counts[label]; count > 1) label += " #" + std::to_string(count);
    items[label] = std::move(item);
  }
  return items;
}

bool is_list_of_sections(const Json& value) {
  return value.is_array() && !value.get_array().empty() && value.get_array().front().is_object();
}

class ConfigDiff {
 public:
  // Null represents an absent value.
  void compare(const std::string& path, const Json& before, const Json& after) {
    if (before == after) return;
    const auto initial_line_count = lines.size();
    const bool is_top_level = path.find_first_of(".[") == std::string::npos;
    if (is_list_of_sections(before) || is_list_of_sections(after)) {
      compare_entries(index_by_identity(before), index_by_identity(after), path + '[', "]");
      if (lines.size() == initial_line_count) lines.push_back("~ " + path + ": in another order");
    } else if ((before.is_object() && after.is_object()) || is_top_level) {
      compare_entries(get_entries(before), get_entries(after), path.empty() ? "" : path + '.', "");
    } else if (before.is_null() || after.is_null()) {
      const auto value = summarize_value(before.is_null() ? after : before);
      lines.push_back((before.is_null() ? "+ " : "- ") + path + (value == "{}" ? "" : ": " + value));
    } else {
      const auto from = summarize_value(before);
      const auto to = summarize_value(after);
      lines.push_back("~ " + path + ": " + (from == to ? to + " changed" : from + " -> " + to));
    }
  }

  // As compare(), but only where `before` differs from `baseline`.
  void compare_modified(const std::string& path, const Json& baseline, const Json& before,
                        const Json& after) {
    if (baseline == before || before == after) return;
    const bool is_top_level = path.find_first_of(".[") == std::string::npos;
    if (is_list_of_sections(before) || is_list_of_sections(after)) {
      compare_modified_entries(index_by_identity(baseline), index_by_identity(before),
                               index_by_identity(after), path + '[', "]");
    } else if (is_top_level || (before.is_object() && (baseline.is_object() || after.is_object()))) {
      compare_modified_entries(get_entries(baseline), get_entries(before), get_entries(after),
                               path.empty() ? "" : path + '.', "");
    } else {
      compare(path, before, after);
    }
  }

  std::vector<std::string> lines;

 private:
  const boost::json::object& get_entries(const Json& value) const {
    return value.is_object() ? value.get_object() : empty_object_;
  }

  void compare_entries(const boost::json::object& before, const boost::json::object& after,
                       const std::string& path_prefix, const char* path_suffix) {
    const auto make_path = [&](std::string_view key) { return path_prefix + std::string(key) + path_suffix; };
    for (const auto& entry : before) {
      if (!after.contains(entry.key())) compare(make_path(entry.key()), entry.value(), absent_);
    }
    for (const auto& entry : after) {
      const auto* previous = before.if_contains(entry.key());
      compare(make_path(entry.key()), previous != nullptr ? *previous : absent_, entry.value());
    }
  }

  void compare_modified_entries(const boost::json::object& baseline, const boost::json::object& before,
                                const boost::json::object& after, const std::string& path_prefix,
                                const char* path_suffix) {
    std::set<std::string> keys;
    for (const auto* entries : {&before, &after}) {
      for (const auto& entry : *entries) keys.emplace(entry.key());
    }
    for (const auto& key : keys) {
      const auto get_value = [&](const boost::json::object& entries) -> const Json& {
        return entries.contains(key) ? entries.at(key) : absent_;
      };
      compare_modified(path_prefix + key + path_suffix, get_value(baseline), get_value(before),
                       get_value(after));
    }
  }

  Json absent_;
  boost::json::object empty_object_;
};

}  // namespace

std::vector<std::string> diff_trading(std::string_view old_json, std::string_view new_json) {
  ConfigDiff diff;
  diff.compare("", boost::json::parse(old_json.empty() ? "{}" : old_json), boost::json::parse(new_json));
  return std::move(diff.lines);
}

std::vector<std::string> find_overwritten_changes(std::string_view baseline, std::string_view current,
                                                  std::string_view next) {
  ConfigDiff diff;
  diff.compare_modified("", boost::json::parse(baseline), boost::json::parse(current),
                        boost::json::parse(next));
  return std::move(diff.lines);
}

}  // namespace waybill::config
