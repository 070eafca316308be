#include "gateway/api/route_schema.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/json.hpp>

#include "gateway/base/strings.hpp"

namespace waybill::api {
namespace {

const boost::json::object& get_openapi_document() {
  static const auto document = boost::json::parse(
#include "openapi.inc"
  );
  return document.get_object();
}

const boost::json::value* find_openapi_operation(std::string_view method, std::string_view route_path) {
  std::string path(route_path);
  if (const auto index = path.find("...}"); index != std::string::npos) path.erase(index, 3);
  const auto* item = get_openapi_document().at("paths").as_object().if_contains(path);
  return item == nullptr ? nullptr : item->as_object().if_contains(to_lowercase(method));
}

const boost::json::object& resolve_reference(const boost::json::value& value) {
  const auto* reference = value.as_object().if_contains("$ref");
  if (reference == nullptr) return value.as_object();
  const std::string_view target = reference->as_string();
  const auto name = target.substr(target.rfind('/') + 1);
  return get_openapi_document().at("components").at("parameters").at(name).as_object();
}

std::string to_kebab_case(std::string_view camel_case) {
  std::string result;
  for (const char character : camel_case) {
    if (character >= 'A' && character <= 'Z') result += '-';
    result += character;
  }
  return to_lowercase(result);
}

}  // namespace

RouteSchema::RouteSchema(std::string_view method, std::string_view path) {
  const auto* operation = find_openapi_operation(method, path);
  if (operation == nullptr) return;
  operation_name_ = to_kebab_case(operation->at("operationId").as_string());
  const auto* declared = operation->as_object().if_contains("parameters");
  if (declared == nullptr) return;
  for (const auto& item : declared->as_array()) {
    const auto& parameter = resolve_reference(item);
    if (parameter.at("in").as_string() != "query") continue;
    if (parameter.at("schema").as_object().contains("additionalProperties")) {
      takes_message_fields_ = true;
    } else {
      parameters_.push_back({std::string(parameter.at("name").as_string()),
                             method == "GET" || parameter.contains("allowEmptyValue")});
    }
  }
}

const RouteSchema::Parameter* RouteSchema::find_parameter(std::string_view name) const {
  const auto found = std::ranges::find_if(
      parameters_, [&](const Parameter& parameter) { return iequals(parameter.name, name); });
  return found == parameters_.end() ? nullptr : &*found;
}

Status RouteSchema::validate_query(const Fields& query) const {
  if (takes_message_fields_) return {};
  for (const auto& [name, value] : query) {
    const auto* parameter = find_parameter(name);
    if (parameter == nullptr) {
      std::vector<std::string> names(parameters_.size());
      std::ranges::transform(parameters_, names.begin(), &Parameter::name);
      return fail(Code::bad_request, fmt::format("unknown query parameter {}; this call takes {}",
                                                 quote(name), names.empty() ? "none" : join(names, ", ")));
    }
    const auto has_same_name = [&](const Fields::Field& other) {
      return iequals(other.first, parameter->name);
    };
    if (std::ranges::count_if(query, has_same_name) > 1) {
      return fail(Code::bad_request,
                  fmt::format("the query parameter {} is repeated; give it once", parameter->name));
    }
    if (trim(value).empty() && !parameter->allows_empty_value) {
      return fail(Code::bad_request,
                  fmt::format("the query parameter {} is empty; give a value or omit it", parameter->name));
    }
  }
  return {};
}

}  // namespace waybill::api
