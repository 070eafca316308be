#include "gateway/model/field_names.hpp"

#include <array>

#include "gateway/base/limits.hpp"
#include "gateway/base/strings.hpp"

namespace waybill::field {
namespace {

constexpr std::array canonical_names{
    standard,     from,      to,        operation,    operation_type,  transaction,
    conversation, closure,   file_name, content_type, status_code,     status_message,
    details,      duplicate, resend,    time_limit,   advisory_subject};

std::string get_canonical_name(const std::string& name) {
  if (iequals(name, "tpName")) return to;
  if (iequals(name, "hostName")) return from;
  if (iequals(name, "originalFileName")) return file_name;
  for (const auto* canonical_name : canonical_names) {
    if (iequals(name, canonical_name)) return canonical_name;
  }
  return name;
}

}  // namespace

Result<Fields> normalise(const Fields& input) {
  Fields fields;
  std::size_t total_bytes = 0;
  for (const auto& [name, value] : input) {
    total_bytes += name.size() + value.size();
    if (total_bytes > limits::max_fields_bytes) {
      return fail(Code::too_large, "the fields are larger than the limit of " +
                                       std::to_string(limits::max_fields_bytes) + " bytes");
    }
    if (name.empty() || !is_printable(name) || !is_printable(value)) {
      return fail(Code::bad_request, "the field " + quote(name) +
                                         " needs a name, and must be UTF-8 text without control characters");
    }
    auto canonical_name = get_canonical_name(name);
    const auto existing = fields.find(canonical_name);
    if (existing && *existing != value) {
      return fail(Code::bad_request,
                  canonical_name + " is given twice, as " + quote(*existing) + " and " + quote(value));
    }
    if (!existing) fields.add(std::move(canonical_name), value);
  }
  return fields;
}

}  // namespace waybill::field
