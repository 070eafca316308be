#include <algorithm>
#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/serialize.hpp>

#include "gateway/base/byte_order_mark.hpp"
#include "gateway/base/strings.hpp"
#include "protocols/formats/limits.hpp"
#include "protocols/formats/opaque.hpp"
#include "protocols/formats/typed.hpp"

namespace waybill::formats {
namespace {

// JSON has no such types, so each is an object with this one key.
constexpr const char* opaque_key = "$opaque";
constexpr const char* xml_key = "$xml";

std::string encode_json_string(std::string_view text) {
  return boost::json::serialize(boost::json::string_view(text));
}

// Boost's own tree would turn 12.50 into 1.25E1, and round a long account number.
class JsonSaxHandler {
  using StringView = boost::json::string_view;
  using ErrorCode = boost::system::error_code;

 public:
  static constexpr std::size_t max_object_size = limits::max_formatted_value_count;
  static constexpr std::size_t max_array_size = limits::max_formatted_value_count;
  static constexpr std::size_t max_key_size = limits::max_fields_bytes;
  static constexpr std::size_t max_string_size = limits::max_formatted_bytes;

  bool on_document_begin(ErrorCode&) { return true; }
  bool on_document_end(ErrorCode&) { return true; }
  bool on_comment_part(StringView, ErrorCode&) { return true; }
  bool on_comment(StringView, ErrorCode&) { return true; }
  bool on_object_begin(ErrorCode&) { return begin_container(TypedValue::Type::nested); }
  bool on_array_begin(ErrorCode&) { return begin_container(TypedValue::Type::list); }
  bool on_object_end(std::size_t, ErrorCode& error) { return end_value(error); }
  bool on_array_end(std::size_t, ErrorCode& error) { return end_value(error); }
  bool on_key_part(StringView part, std::size_t, ErrorCode&) { return append_text(name_, part); }
  bool on_key(StringView part, std::size_t, ErrorCode&) { return append_text(name_, part); }
  bool on_string_part(StringView part, std::size_t, ErrorCode&) { return append_text(value_, part); }
  bool on_number_part(StringView part, ErrorCode&) { return append_text(value_, part); }
  bool on_string(StringView part, std::size_t, ErrorCode& error) {
    return add_scalar(TypedValue::Type::string, part, error);
  }
  bool on_int64(std::int64_t, StringView part, ErrorCode& error) { return add_literal(part, error); }
  bool on_uint64(std::uint64_t, StringView part, ErrorCode& error) { return add_literal(part, error); }
  bool on_double(double, StringView part, ErrorCode& error) { return add_literal(part, error); }
  bool on_bool(bool value, ErrorCode& error) { return add_literal(value ? "true" : "false", error); }
  bool on_null(ErrorCode& error) { return add_literal("null", error); }

  TypedValue root;

 private:
  static bool append_text(std::string& text, std::string_view part) {
    text += part;
    return true;
  }

  bool begin_container(TypedValue::Type type) {
    open_values_.push_back({std::exchange(name_, {}), type});
    return true;
  }

  bool add_literal(StringView part, ErrorCode& error) {
    return add_scalar(TypedValue::Type::literal, part, error);
  }

  bool add_scalar(TypedValue::Type type, StringView part, ErrorCode& error) {
    append_text(value_, part);
    open_values_.push_back({std::exchange(name_, {}), type, std::exchange(value_, {})});
    return end_value(error);
  }

  bool end_value(ErrorCode& error) {
    auto field = std::move(open_values_.back());
    open_values_.pop_back();
    (open_values_.empty() ? root : open_values_.back().members.emplace_back()) = std::move(field);
    if (++value_count_ > limits::max_formatted_value_count) error = boost::json::error::object_too_large;
    return !error;
  }

  std::vector<TypedValue> open_values_;
  std::string name_;
  std::string value_;
  std::size_t value_count_ = 0;
};

Status resolve_types(TypedValue& field) {
  for (auto& member : field.members) {
    if (member.name != opaque_key && member.name != xml_key) {
      WB_TRY(resolve_types(member));
      continue;
    }
    if (field.members.size() != 1 || member.type != TypedValue::Type::string) {
      return fail(Code::bad_request, "in the field " + quote(field.name) + ", " + member.name +
                                         " must stand alone and hold a string");
    }
    field.type = member.name == xml_key ? TypedValue::Type::xml : TypedValue::Type::opaque;
    auto value = member.name == xml_key ? std::move(member.value) : decode_opaque(member.value);
    if (!value) return fail(Code::bad_request, "the opaque field " + quote(field.name) + " is not base64");
    field.value = *std::move(value);
    field.members.clear();
    break;
  }
  return {};
}

}  // namespace

std::string write_json(const TypedValue& field) {
  using enum TypedValue::Type;
  if (field.type == string) return encode_json_string(field.value);
  if (field.type == literal) return field.value;
  if (field.type == xml)
    return '{' + encode_json_string(xml_key) + ':' + encode_json_string(field.value) + '}';
  if (field.type == opaque)
    return '{' + encode_json_string(opaque_key) + ":\"" + encode_opaque(field.value) + "\"}";
  std::vector<std::string> members;
  members.reserve(field.members.size());
  for (const auto& member : field.members) {
    members.push_back((field.type == nested ? encode_json_string(member.name) + ':' : "") +
                      write_json(member));
  }
  return field.type == nested ? '{' + join(members, ",") + '}' : '[' + join(members, ",") + ']';
}

Result<TypedValue> read_json(std::string_view text) {
  if (has_utf16_bom(text)) return fail(Code::bad_request, "the map is UTF-16 text; save it as UTF-8");
  text = strip_utf8_bom(text);
  boost::json::parse_options options;
  options.max_depth = limits::max_formatted_depth;
  boost::json::basic_parser<JsonSaxHandler> parser(options);
  boost::system::error_code error;
  const auto consumed_bytes = parser.write_some(false, text.data(), text.size(), error);
  if (!error && consumed_bytes < text.size()) error = boost::json::error::extra_data;
  if (error) {
    const auto line = std::ranges::count(text.substr(0, consumed_bytes), '\n') + 1;
    return fail(Code::bad_request,
                "the map cannot be read as JSON, at line " + std::to_string(line) + ": " + error.message());
  }
  auto root = std::move(parser.handler().root);
  WB_TRY(resolve_types(root));
  return root;
}

}  // namespace waybill::formats
