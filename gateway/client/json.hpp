#pragma once

#include <boost/json/value.hpp>

#include "gateway/client/gateway.hpp"

// JSON helpers for the private API, used by the library and the CLI. Not installed.
namespace waybill::client {

namespace json = boost::json;

Result<json::object> parse_object(std::string_view text);
std::string serialize_json(const json::value& value);
json::object to_json(const Fields& fields);

// Each getter returns an empty value, or zero, if `key` is missing. get_string() also converts numbers and
// booleans.
std::string get_string(const json::object& object, std::string_view key);
std::int64_t get_integer(const json::object& object, std::string_view key);
const json::array& get_array(const json::object& object, std::string_view key);
const json::object& get_object(const json::object& object, std::string_view key);
std::vector<std::reference_wrapper<const json::object>> get_objects(const json::object& object,
                                                                    std::string_view key);
Fields get_fields(const json::object& object, std::string_view key);

Call make_json_call(std::string method, std::string path, const json::object& body);
// Returns the parsed response; an empty response body yields an empty object.
Result<json::object> call_api(const Gateway& gateway, const Call& call, const CallOptions& call_options = {});

}  // namespace waybill::client
