#pragma once

#include "gateway/cli/arguments.hpp"
#include "gateway/client/formatting.hpp"

// The --format option and its related options, shared by `listen` and `publish`.
namespace waybill::cli {

std::vector<Option> append_format_options(std::vector<Option> options);
Result<formats::Settings> parse_format_settings(const Arguments& arguments);

}  // namespace waybill::cli
