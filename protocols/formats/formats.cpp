#include "protocols/formats/formats.hpp"

#include <algorithm>
#include <set>

#include "gateway/model/field_names.hpp"
#include "gateway/model/subject.hpp"
#include "protocols/formats/limits.hpp"
#include "protocols/formats/opaque.hpp"
#include "protocols/formats/pairs.hpp"
#include "protocols/formats/typed.hpp"

namespace waybill::formats {
namespace {

constexpr const char* unnamed_value_field = "_data_";

// Whether JSON and XML can both hold it as a string.
bool is_text(std::string bytes) {
  if (bytes.contains("\xEF\xBF\xBE") || bytes.contains("\xEF\xBF\xBF")) return false;
  std::ranges::replace_if(bytes, [](char c) { return c == '\t' || c == '\r' || c == '\n'; }, ' ');
  return is_printable(bytes);
}

// Returns pairs of local field names and wire names.
Result<Fields> read_translation(std::string_view text) {
  if (!is_text(std::string(text)))
    return fail(Code::bad_request, "the translation map is not printable text");
  const auto pairs = read_pairs(text);
  if (!pairs) return fail(Code::bad_request, "in the translation map, " + pairs.error().message);
  Fields translation;
  std::set<std::string> wire_names;
  for (const auto& [local_name, untrimmed_name] : *pairs) {
    const std::string wire_name(trim(untrimmed_name));
    if (wire_name.empty() || translation.find(local_name) ||
        !wire_names.insert(to_lowercase(wire_name)).second) {
      return fail(Code::bad_request,
                  "in the translation map, " + quote(local_name) + " needs one field of its own");
    }
    translation.add(local_name, wire_name);
  }
  return translation;
}

enum class Direction { to_wire, from_wire };

Result<Fields> translate_field_names(const Fields& fields, const Settings& settings, Direction direction) {
  const auto translation =
      WB_TRY(read_translation(fields.find(embedded_translation).value_or(settings.translation)));
  Fields names;
  for (const auto& [local_name, wire_name] : translation) {
    direction == Direction::to_wire ? names.add(local_name, wire_name) : names.add(wire_name, local_name);
  }
  Fields translated;
  for (const auto& [name, value] : fields)
    translated.add(std::string(names.find(name).value_or(name)), value);
  return translated;
}

TypedValue make_typed_field(std::string name, std::string bytes, bool is_xml = false) {
  const auto type = !is_text(bytes) ? TypedValue::Type::opaque
                    : is_xml        ? TypedValue::Type::xml
                                    : TypedValue::Type::string;
  return {std::move(name), type, std::move(bytes)};
}

Result<Fields> encode_fields(const Fields& message_fields, const Settings& settings) {
  if (settings.other_fields == OtherFields::exclude) return Fields();
  auto fields = WB_TRY(translate_field_names(message_fields, settings, Direction::to_wire));
  if (settings.other_fields == OtherFields::include) return fields;
  Fields packed;
  if (const auto map = fields.find(embedded_translation)) packed.add(embedded_translation, std::string(*map));
  fields.erase(embedded_translation);
  packed.add(settings.packed_field, write_pairs(fields));
  return packed;
}

Result<TypedValue> build_tree(Content message, const Settings& settings) {
  TypedValue root{std::move(message.subject), TypedValue::Type::nested};
  std::set<std::string> names{settings.payload_field, "$opaque", "$xml"};
  const auto fields = WB_TRY(encode_fields(message.fields, settings));
  for (const auto& [name, value] : fields) {
    if (name.empty() || !is_printable(name) || !names.insert(name).second) {
      return fail(Code::bad_request,
                  "the field " + quote(name) +
                      " cannot have that name on the wire; rename it with a translation map");
    }
    root.members.push_back(make_typed_field(name, value));
  }
  const auto type = to_lowercase(trim(split(message.fields.get(field::content_type), ';').front()));
  root.members.push_back(make_typed_field(settings.payload_field, std::move(message.payload),
                                          type.ends_with("/xml") || type.ends_with("+xml")));
  return root;
}

// Fields are text: a nested one becomes several with dotted names, and a list its JSON.
Status flatten_field(const TypedValue& field, const std::string& name, Fields& fields,
                     std::size_t& total_bytes) {
  using enum TypedValue::Type;
  if (field.type == nested) {
    for (const auto& member : field.members)
      WB_TRY(flatten_field(member, name + '.' + member.name, fields, total_bytes));
    return {};
  }
  if (field.type == literal && field.value == "null") return {};
  auto value = field.type == list ? write_json(field) : field.value;
  if (field.type == opaque && !is_printable(value)) value = encode_opaque(value);
  // Packing can double the size of the fields.
  total_bytes += name.size() + value.size() + 1;
  if (total_bytes > 2 * limits::max_fields_bytes) {
    return fail(Code::too_large, "at " + quote(name) + " the fields pass the limit of " +
                                     std::to_string(limits::max_fields_bytes) +
                                     " bytes; is that the payload's field?");
  }
  fields.add(name, std::move(value));
  return {};
}

Result<Fields> decode_fields(const std::vector<TypedValue>& members, const Settings& settings) {
  Fields fields;
  if (settings.other_fields == OtherFields::exclude) return fields;
  Fields flattened;
  std::size_t total_bytes = 0;
  for (const auto& member : members) WB_TRY(flatten_field(member, member.name, flattened, total_bytes));
  for (const auto& [name, value] : flattened) {
    if (settings.other_fields != OtherFields::pack || name != settings.packed_field) {
      fields.add(name, value);
      continue;
    }
    const auto unpacked = read_pairs(value);
    if (!unpacked)
      return fail(Code::bad_request, "in the field " + quote(name) + ", " + unpacked.error().message);
    for (const auto& pair : *unpacked) fields.add(pair.first, pair.second);
  }
  return translate_field_names(fields, settings, Direction::from_wire);
}

// Removes the payload field from `root` and returns it.
Result<TypedValue> extract_payload(TypedValue& root, const Settings& settings) {
  if (root.type != TypedValue::Type::nested) return std::exchange(root, {});
  const bool is_default = settings.payload_field == Settings().payload_field;
  for (const std::string name :
       {settings.payload_field.c_str(), is_default ? "content" : "", unnamed_value_field}) {
    const auto found = std::ranges::find(root.members, name, &TypedValue::name);
    if (name.empty() || found == root.members.end()) continue;
    if (std::ranges::count(root.members, name, &TypedValue::name) > 1) {
      return fail(Code::bad_request, "the payload's field " + quote(name) + " is given twice");
    }
    auto payload = std::move(*found);
    root.members.erase(found);
    return payload;
  }
  // The payload is optional, unless the other fields are excluded or `payload_field` was set explicitly.
  if (is_default && settings.other_fields != OtherFields::exclude) return TypedValue();
  return fail(Code::bad_request,
              "the message has no field " + quote(settings.payload_field) + " for its payload");
}

}  // namespace

Status validate_settings(const Settings& settings) {
  if (settings.payload_field.empty() || settings.packed_field.empty() ||
      settings.payload_field == settings.packed_field ||
      !is_printable(settings.payload_field + settings.packed_field)) {
    return fail(Code::configuration,
                "the payload's field and the packed field need names, and different ones");
  }
  WB_TRY(read_translation(settings.translation));
  return {};
}

Status check_size(std::uint64_t bytes) {
  if (bytes <= limits::max_formatted_bytes) return {};
  return fail(Code::too_large, "a map or xml message is limited to " +
                                   std::to_string(limits::max_formatted_bytes / limits::mib) +
                                   " MiB; use the raw format for larger ones");
}

Result<Content> encode(Content message, const Settings& settings) {
  if (settings.format == Format::raw) return message;
  WB_TRY(validate_settings(settings));
  WB_TRY(check_size(message.payload.size()));
  const bool is_map = settings.format == Format::map;
  if (!is_map) WB_TRY(check_subject(message.subject));
  const auto root = WB_TRY(build_tree(std::move(message), settings));
  const auto& listening_subject = settings.listening_subject.empty() ? root.name : settings.listening_subject;
  auto body = is_map ? write_json(root) : write_xml(root, listening_subject);
  WB_TRY(check_size(body.size()));
  return Content{
      root.name, {{field::content_type, is_map ? "application/json" : "application/xml"}}, std::move(body)};
}

Result<Content> decode(Content wire, const Settings& settings) {
  if (settings.format == Format::raw) return wire;
  WB_TRY(validate_settings(settings));
  WB_TRY(check_size(wire.payload.size()));
  auto root = WB_TRY(settings.format == Format::map ? read_json(wire.payload)
                                                    : read_xml(wire.payload, settings.payload_field));
  Content message{wire.subject.empty() ? root.name : std::move(wire.subject)};
  auto payload = WB_TRY(extract_payload(root, settings));
  message.fields = WB_TRY(decode_fields(root.members, settings));
  const bool is_tree = payload.type == TypedValue::Type::nested || payload.type == TypedValue::Type::list;
  message.payload = is_tree ? write_json(payload) : std::move(payload.value);
  if (!message.fields.find(field::content_type) && (is_tree || payload.type == TypedValue::Type::xml)) {
    message.fields.add(field::content_type, is_tree ? "application/json" : "application/xml");
  }
  return message;
}

}  // namespace waybill::formats
