#include "gateway/api/request_context.hpp"

#include <fmt/core.h>

#include <boost/json.hpp>

#include "gateway/base/limits.hpp"
#include "gateway/engine/http_status.hpp"

namespace waybill::api {
namespace {

std::string_view get_status_title(int status) {
  switch (status) {
    case 401:
      return "Unauthorized";
    case 403:
      return "Forbidden";
    case 404:
      return "Not Found";
    case 405:
      return "Method Not Allowed";
    case 409:
      return "Conflict";
    case 413:
      return "Content Too Large";
    case 422:
      return "Unprocessable Content";
    case 429:
      return "Too Many Requests";
    case 500:
      return "Internal Server Error";
    case 503:
      return "Service Unavailable";
    default:
      return "Bad Request";
  }
}

}  // namespace

Result<int> RequestContext::get_int_parameter(std::string_view name, int default_value, int min_value,
                                              int max_value) const {
  const auto text = get_parameter(name);
  if (text.empty()) return default_value;
  const auto value = parse_integer(text);
  if (value && *value >= min_value && *value <= max_value) return static_cast<int>(*value);
  return fail(Code::bad_request, fmt::format("{} is a whole number from {} to {}, not {}", name, min_value,
                                             max_value, quote(text)));
}

Result<Duration> RequestContext::get_duration_parameter(std::string_view name, Duration default_value,
                                                        Duration max_value) const {
  const auto text = get_parameter(name);
  if (text.empty()) return default_value;
  const auto value = parse_duration(text);
  if (!value) return fail(Code::bad_request, fmt::format("{}: {}", name, value.error().message));
  if (*value > max_value)
    return fail(Code::bad_request, fmt::format("{} is at most {}", name, format_duration(max_value)));
  return *value;
}

Result<bool> RequestContext::get_bool_parameter(std::string_view name) const {
  const auto text = to_lowercase(request.query.find(name).value_or("false"));
  if (text == "true" || text == "false") return text == "true";
  return fail(Code::bad_request, fmt::format("{} is true or false, not {}", name, quote(text)));
}

Result<Id> RequestContext::get_path_id(std::string_view resource_name) const {
  if (const auto parsed = Id::parse(path_parameters.front())) return *parsed;
  return fail(Code::not_found,
              fmt::format("there is no {} {}", resource_name, quote(path_parameters.front())));
}

Result<std::int64_t> RequestContext::get_cursor() const {
  const auto text = get_parameter("after");
  if (text.empty()) return std::numeric_limits<std::int64_t>::max();
  if (const auto cursor_value = parse_integer(text)) return *cursor_value;
  return fail(Code::bad_request, "after is the value of next on the page before, not " + quote(text));
}

Result<Listener> RequestContext::find_listener() const {
  auto found = WB_TRY(context.listeners.find(path_parameters.front()));
  WB_TRY(caller.check_subject_access(found.subject));
  return found;
}

Result<json::object> RequestContext::read_json_body(
    std::initializer_list<std::string_view> allowed_members) const {
  const auto text = WB_TRY(read_all(*request.body, limits::max_json_body_bytes));
  if (trim(text).empty()) return json::object();
  json::error_code error;
  auto value = json::parse(text, error);
  if (error || !value.is_object())
    return fail(Code::bad_request, "the body is not a JSON object" + (error ? ": " + error.message() : ""));
  for (const auto& member : value.get_object()) {
    if (std::ranges::find(allowed_members, std::string_view(member.key())) != allowed_members.end()) continue;
    return fail(Code::bad_request,
                fmt::format("the body has the member {}; this call takes {}", quote(member.key()),
                            allowed_members.size() == 0
                                ? "none"
                                : join({allowed_members.begin(), allowed_members.end()}, ", ")));
  }
  return std::move(value.get_object());
}

Result<std::string> get_string_member(const json::object& object, std::string_view name) {
  const auto* member = object.if_contains(name);
  if (member == nullptr || member->is_null()) return "";
  if (!member->is_string()) return fail(Code::bad_request, fmt::format("{} must be a string", name));
  return std::string(member->get_string());
}

HttpResponse make_json_response(int status, const json::object& body) {
  return engine::make_response(status, "application/json", json::serialize(body));
}

HttpResponse make_problem_response(const Error& error, json::object members) {
  const auto* explicit_status = members.if_contains("status");
  const int status =
      explicit_status != nullptr ? explicit_status->to_number<int>() : engine::to_http_status(error);
  members["title"] = get_status_title(status);
  members["status"] = status;
  members["detail"] = escape_unprintable(error.message);
  members["statusCode"] = std::to_underlying(error.code);
  auto response = engine::make_response(status, "application/problem+json", json::serialize(members));
  if (status == 401) response.headers.add("WWW-Authenticate", "Bearer");
  return response;
}

HttpResponse make_download_response(const Blob& content, const std::string& content_type) {
  auto response =
      engine::make_response(200, content_type.empty() ? "application/octet-stream" : content_type, "");
  response.headers.add("Content-Disposition", "attachment");
  response.headers.add("Content-Security-Policy", "sandbox; default-src 'none'");
  response.body = content.to_stream();
  return response;
}

}  // namespace waybill::api
