#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gateway/base/fields.hpp"
#include "gateway/base/result.hpp"

namespace waybill::api {

// What openapi.json declares about one route. That file is the only list of query parameters.
class RouteSchema {
 public:
  // A route that openapi.json does not describe takes no parameters.
  RouteSchema(std::string_view method, std::string_view path);

  // Rejects a query that the handler would read only in part: an unknown or repeated parameter, or an empty
  // value in a call that changes something.
  Status validate_query(const Fields& query) const;
  bool declares_parameter(std::string_view name) const { return find_parameter(name) != nullptr; }
  // The operationId in kebab case, such as list-users.
  const std::string& get_operation_name() const { return operation_name_; }

 private:
  struct Parameter {
    std::string name;
    bool allows_empty_value = false;
  };

  const Parameter* find_parameter(std::string_view name) const;

  std::string operation_name_;
  std::vector<Parameter> parameters_;
  // The query holds a message's fields, which the publisher validates.
  bool takes_message_fields_ = false;
};

}  // namespace waybill::api
