#include <algorithm>

#include "gateway/config/limits.hpp"
#include "gateway/config/pki/encoding.hpp"
#include "gateway/config/sections/sections.hpp"

namespace waybill::config {
namespace {

Result<std::string> validate_operation_name(std::string_view text) {
  const auto parts = split(text, '/');
  const auto is_part = [](std::string_view part) { return !part.empty() && trim(part) == part; };
  if (parts.size() == 3 && std::ranges::all_of(parts, is_part) && is_printable(text) &&
      text.size() <= limits::max_name_chars) {
    return std::string(text);
  }
  return make_config_error(quote(text) + " is not an operation's name",
                           "write it as category/version/name, like Orders/1.0/Quote, in up to " +
                               std::to_string(limits::max_name_chars) + " characters");
}

// JSON holds only UTF-8, and a schema may declare another encoding.
bool is_storable_as_json_string(std::string xsd) {
  std::ranges::replace_if(xsd, [](char c) { return c == '\n' || c == '\r' || c == '\t'; }, ' ');
  return is_printable(xsd) && trim(xsd).starts_with('<');
}

void read_schema(Reader& reader, std::string_view key, std::string& target) {
  auto xsd = reader.read_file_contents(key);
  if (!xsd) return;
  if (xsd->empty()) return reader.report_error(key, "the schema is empty", "name an XSD file");
  if (const auto& check = reader.get_context().checks.validate_schema; check) {
    if (const auto valid = check(*xsd); !valid)
      return reader.report_error(key, valid.error().message, "correct the schema");
  }
  target = *std::move(xsd);
  reader.write_canonical(
      key, is_storable_as_json_string(target) ? target : std::string(base64_prefix) + to_base64(target));
}

Operation read_operation(Reader& reader) {
  Operation operation;
  reader.read_enum("type", operation.type);
  if (operation.type == OperationType::sync) operation.timeout = std::chrono::seconds(30);
  if (operation.type == OperationType::async) operation.timeout = std::chrono::hours(24);
  reader.read_duration("timeout", operation.timeout);
  read_schema(reader, "request_schema", operation.request_schema);
  read_schema(reader, "response_schema", operation.response_schema);
  return operation;
}

}  // namespace

void read_operations(Reader& reader, Agreement& agreement) {
  agreement.operations.emplace(default_operation, Operation{});
  reader.read_named_sections(
      "operations", validate_operation_name, [&](const std::string& name, Reader& operation_reader) {
        const auto& operation = agreement.operations[name] = read_operation(operation_reader);
        if (name == default_operation && operation.type != OperationType::notify) {
          operation_reader.report_error("type", "the default operation is always of type notify",
                                        "choose another name");
        }
        if (operation.type == OperationType::async && (!agreement.send || agreement.receive.empty())) {
          operation_reader.report_error(
              "type",
              "an async operation needs both `send` and `receive`, as its reply travels the other way",
              "add the missing one to the agreement");
        }
      });
}

}  // namespace waybill::config
