#include "gateway/cli/arguments.hpp"

#include "gateway/base/strings.hpp"

namespace waybill::cli {

std::vector<std::string> Arguments::get_all(std::string_view name) const {
  const auto it = values_.find(name);
  return it == values_.end() ? std::vector<std::string>() : it->second;
}

std::string Arguments::get_string(std::string_view name, std::string_view default_value) const {
  const auto it = values_.find(name);
  return it == values_.end() ? std::string(default_value) : it->second.back();
}

Result<int> Arguments::get_count(std::string_view name, int default_value, int max_value) const {
  if (!has(name)) return default_value;
  const auto number = parse_integer(get_string(name));
  if (number && *number >= 1 && *number <= max_value) return static_cast<int>(*number);
  return fail(Code::bad_request, std::string(name) + " needs a number from 1 to " +
                                     std::to_string(max_value) + ", not " + quote(get_string(name)));
}

Result<Duration> Arguments::get_duration(std::string_view name, Duration default_value) const {
  if (!has(name)) return default_value;
  auto parsed = parse_duration(get_string(name));
  if (!parsed) parsed.error().message.insert(0, std::string(name) + ": ");
  return parsed;
}

Status Arguments::check_mutually_exclusive(const std::vector<std::string>& names) const {
  auto present_names = names;
  std::erase_if(present_names, [&](const auto& name) { return !has(name); });
  if (present_names.size() < 2) return {};
  return fail(Code::bad_request, join(present_names, " and ") + " cannot be used together");
}

}  // namespace waybill::cli
