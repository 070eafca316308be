#include "gateway/client/address.hpp"

#include "gateway/base/strings.hpp"
#include "gateway/model/subject.hpp"

namespace waybill::client {
namespace {

constexpr std::string_view address_scheme = "tibrv://";

bool has_scheme(std::string_view text) {
  return iequals(text.substr(0, address_scheme.size()), address_scheme);
}

std::unexpected<Error> make_address_error(std::string_view address, const std::string& reason) {
  return fail(Code::bad_request, "the address " + quote(address) + " " + reason);
}

Result<std::string> get_subject_element(const Fields& fields, std::string_view name,
                                        std::string_view address) {
  auto value = fields.get(name);
  if (value.empty()) return make_address_error(address, "needs the field " + quote(name));
  if (value.find_first_of(".*>") == std::string::npos) return value;
  return make_address_error(address, "cannot take " + quote(value) + " for " + quote(name) +
                                         ": a field may not add a dot or a wildcard to a subject");
}

}  // namespace

Result<Address> Address::parse(std::string_view text) {
  if (!has_scheme(text)) return Address{.subject = std::string(text)};
  const auto remaining = text.substr(address_scheme.size());
  const auto query_start = remaining.find('?');
  Address address{.subject = std::string(remaining.substr(0, query_start))};
  if (query_start == std::string_view::npos) return address;
  for (const auto parameter : split(remaining.substr(query_start + 1), '&')) {
    const auto parts = split(parameter, '=');
    if (!iequals(parts.front(), "cmname")) {
      return make_address_error(text, "has the parameter " + quote(parts.front()) + "; only cmname is known");
    }
    if (parts.size() != 2 || !is_valid_name(parts.back()) || !address.name.empty()) {
      return make_address_error(text, "needs one cmname, of letters, digits, '.', '_' and '-'");
    }
    address.name = parts.back();
  }
  return address;
}

Result<std::string> resolve_subject(std::string_view address, const Fields& fields) {
  auto subject = WB_TRY(Address::parse(address)).subject;
  if (has_scheme(address)) {
    const auto pattern = std::exchange(subject, {});
    const auto parts = split(pattern, '$');
    if (parts.size() % 2 == 0) return make_address_error(address, "has a $ that is not closed");
    for (std::size_t i = 0; i < parts.size(); ++i) {
      if (i % 2 == 0) {
        subject += parts[i];
      } else if (parts[i].empty()) {
        subject += '$';
      } else {
        subject += WB_TRY(get_subject_element(fields, parts[i], address));
      }
    }
  }
  WB_TRY(check_subject(subject));
  return subject;
}

}  // namespace waybill::client
