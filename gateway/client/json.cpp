#include "gateway/client/json.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

namespace waybill::client {
namespace {

std::string to_plain_string(const json::value& value) {
  if (value.is_null()) return {};
  return value.is_string() ? std::string(value.get_string()) : json::serialize(value);
}

}  // namespace

Result<json::object> parse_object(std::string_view text) {
  boost::system::error_code error;
  auto value = json::parse(text, error);
  if (error || !value.is_object()) {
    return fail(Code::no_http_response, "the answer is not a gateway's JSON: " + quote(text));
  }
  return std::move(value.get_object());
}

std::string serialize_json(const json::value& value) { return json::serialize(value); }

json::object to_json(const Fields& fields) {
  json::object object;
  for (const auto& [name, value] : fields) object[name] = value;
  return object;
}

std::string get_string(const json::object& object, std::string_view key) {
  const auto* value = object.if_contains(key);
  return value ? to_plain_string(*value) : std::string();
}

std::int64_t get_integer(const json::object& object, std::string_view key) {
  const auto* value = object.if_contains(key);
  return value && value->is_int64() ? value->get_int64() : 0;
}

const json::array& get_array(const json::object& object, std::string_view key) {
  static const json::array empty_array;
  const auto* value = object.if_contains(key);
  return value && value->is_array() ? value->get_array() : empty_array;
}

const json::object& get_object(const json::object& object, std::string_view key) {
  static const json::object empty_object;
  const auto* value = object.if_contains(key);
  return value && value->is_object() ? value->get_object() : empty_object;
}

std::vector<std::reference_wrapper<const json::object>> get_objects(const json::object& object,
                                                                    std::string_view key) {
  std::vector<std::reference_wrapper<const json::object>> objects;
  for (const auto& item : get_array(object, key)) {
    if (item.is_object()) objects.emplace_back(item.get_object());
  }
  return objects;
}

Fields get_fields(const json::object& object, std::string_view key) {
  Fields fields;
  for (const auto& member : get_object(object, key))
    fields.add(member.key(), to_plain_string(member.value()));
  return fields;
}

Call make_json_call(std::string method, std::string path, const json::object& body) {
  return {.method = std::move(method),
          .path = std::move(path),
          .content_type = "application/json",
          .body = Stream::of(json::serialize(body))};
}

Result<json::object> call_api(const Gateway& gateway, const Call& call, const CallOptions& call_options) {
  const auto body = WB_TRY(gateway.call(call, call_options));
  if (body.empty()) return json::object();
  return parse_object(body);
}

}  // namespace waybill::client
