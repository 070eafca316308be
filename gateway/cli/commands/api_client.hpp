#pragma once

#include <filesystem>

#include "gateway/cli/arguments.hpp"
#include "gateway/client/json.hpp"
#include "gateway/config/diagnostic.hpp"
#include "gateway/model/settings.hpp"

// Resolves the common options to a node's settings, or to a client for the running gateway.
namespace waybill::cli {

namespace json = boost::json;
using client::call_api;
using client::get_integer;
using client::get_object;
using client::get_objects;
using client::get_string;

// Combines the diagnostics into one error, with one line for each.
Error make_config_error(const std::vector<config::Diagnostic>& diagnostics);

template <typename T>
Result<T> to_result(config::Validated<T> value) {
  if (!value) return std::unexpected(make_config_error(value.error()));
  return *std::move(value);
}

std::filesystem::path get_settings_path(const Arguments& arguments);
Result<NodeSettings> load_node_settings(const Arguments& arguments);
Result<client::Gateway> make_gateway_client(const Arguments& arguments);
// Makes one API call to the gateway that `arguments` select.
Result<json::object> call_api(const Arguments& arguments, const client::Call& call);

// Prints `response` if --json was given, and returns whether it did.
bool print_json_if_requested(const Arguments& arguments, const json::object& response);

}  // namespace waybill::cli
