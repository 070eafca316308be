#pragma once

#include <string>
#include <vector>

#include "gateway/base/result.hpp"

// A Rendezvous message as a tree of typed fields, with its JSON and XML serializations.
namespace waybill::formats {

struct TypedValue {
  // A literal is a number, true, false or null, as it was written.
  enum class Type { string, opaque, xml, literal, nested, list };

  std::string name;
  Type type = Type::string;
  // An opaque field's bytes are decoded.
  std::string value;
  std::vector<TypedValue> members;
};

std::string write_json(const TypedValue& field);
Result<TypedValue> read_json(std::string_view text);

// The root's name is the subject, and its members are strings or opaque.
std::string write_xml(const TypedValue& root, std::string_view listening_subject);
// Untyped elements inside the one named `payload_field` are a document, and not fields.
Result<TypedValue> read_xml(std::string_view text, std::string_view payload_field);

}  // namespace waybill::formats
