#pragma once

#include <limits>
#include <optional>

#include "gateway/base/time.hpp"
#include "gateway/cli/command.hpp"

namespace waybill::cli {

// Immutable parsed values of a command's options, looked up by a name such as "--to" or "FILE".
class Arguments {
 public:
  explicit Arguments(OptionValues values) : values_(std::move(values)) {}

  bool has(std::string_view name) const { return values_.contains(name); }
  std::vector<std::string> get_all(std::string_view name) const;
  std::string get_string(std::string_view name, std::string_view default_value = "") const;
  // Accepts values from 1 to `max_value`.
  Result<int> get_count(std::string_view name, int default_value,
                        int max_value = std::numeric_limits<int>::max()) const;
  Result<Duration> get_duration(std::string_view name, Duration default_value) const;
  // Fails if more than one of `names` was given.
  Status check_mutually_exclusive(const std::vector<std::string>& names) const;

 private:
  OptionValues values_;
};

}  // namespace waybill::cli
