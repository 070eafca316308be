#pragma once

#include <string>

#include "gateway/base/fields.hpp"
#include "gateway/base/result.hpp"

// Parsing of tibrv:// addresses, and substitution of message fields in them.
namespace waybill::client {

// An endpoint: tibrv://SUBJECT?cmname=NAME, or just a subject.
struct Address {
  // May contain wildcards when used by a listener.
  std::string subject;
  // A certified listener's name. Every sender is certified, so sending ignores it.
  std::string name;

  static Result<Address> parse(std::string_view text);
};

// Returns the subject to publish on. In a tibrv:// address each $FIELD$ is replaced by that field's value,
// which must be a single subject element; $$ is a dollar sign.
Result<std::string> resolve_subject(std::string_view address, const Fields& fields);

}  // namespace waybill::client
