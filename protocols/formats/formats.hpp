#pragma once

#include <string>

#include "gateway/base/enum_names.hpp"
#include "gateway/base/fields.hpp"
#include "gateway/base/result.hpp"

// Converts messages to and from the wire formats of other systems. docs/client.md describes each.
namespace waybill::formats {

enum class Format { raw, map, xml };
constexpr auto get_enum_names(Format) { return std::array{"raw", "map", "xml"}; }

// How fields other than the payload field are handled.
enum class OtherFields { include, exclude, pack };
constexpr auto get_enum_names(OtherFields) { return std::array{"include", "exclude", "pack"}; }

// The field with a message's own translation map, which overrides Settings::translation.
inline constexpr const char* embedded_translation = "TIBRV_MSG_FIELD_MAP";

struct Settings {
  Format format = Format::raw;
  // The remaining settings apply to map and xml only.
  std::string payload_field = "DATA";
  OtherFields other_fields = OtherFields::include;
  // Holds the packed fields, as name=value,...
  std::string packed_field = "FIELDS";
  // property=field,...: the local name of a field, and its name on the wire.
  std::string translation;
  // Determines the namespace of an xml message. Defaults to the message's subject.
  std::string listening_subject;
};

struct Content {
  std::string subject;
  Fields fields;
  std::string payload;

  bool operator==(const Content&) const = default;
};

Status validate_settings(const Settings& settings);
// Fails with Code::too_large if a payload or an encoded message of `bytes` exceeds the map and xml limit.
Status check_size(std::uint64_t bytes);

// Returns the wire form. For map and xml, the payload contains everything and contentType is the only field.
Result<Content> encode(Content message, const Settings& settings);
// The inverse of encode(). For xml the root element supplies the subject, unless `wire.subject` is set.
Result<Content> decode(Content wire, const Settings& settings);

}  // namespace waybill::formats
