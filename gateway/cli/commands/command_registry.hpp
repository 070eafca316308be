#pragma once

#include "gateway/cli/arguments.hpp"

// The registry of all commands, and the options that they share.
namespace waybill::cli {

Commands get_all_commands();
std::vector<Option> get_common_options();

inline Option make_json_option() { return {"--json", "", "Print JSON, one object a line"}; }

}  // namespace waybill::cli
