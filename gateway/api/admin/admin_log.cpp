#include "gateway/api/admin/admin_log.hpp"

#include <spdlog/spdlog.h>

#include "gateway/api/limits.hpp"
#include "gateway/base/limits.hpp"
#include "gateway/engine/http_status.hpp"

namespace waybill::api {
namespace {

constexpr int anonymous_entry_burst = 100;
constexpr std::chrono::seconds anonymous_entry_interval{10};

std::string format_admin_detail(const RouteSchema& schema, const RequestContext& call,
                                const HandlerResult& result) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : call.request.query) {
    // An undeclared parameter may hold a token or a password.
    if (schema.declares_parameter(name)) parts.push_back(fmt::format("{}={}", name, value));
  }
  if (!call.audit_detail.detail.empty()) parts.push_back(call.audit_detail.detail);
  if (!result) parts.push_back(result.error().message);
  return escape_unprintable(join(parts, "; ").substr(0, bounds::max_admin_detail_bytes));
}

int get_http_status(const HandlerResult& result) {
  if (!result) return engine::to_http_status(result.error());
  return *result ? (*result)->status : 202;
}

}  // namespace

AdminLog::AdminLog() : anonymous_rate_limit_({anonymous_entry_burst, anonymous_entry_interval}) {}

bool AdminLog::should_record(const Route& route, const RequestContext& call, int status) {
  const bool is_denied = status == 401 || status == 403;
  const bool is_admin_action = !route.action.empty();
  if (!call.caller.name.empty()) {
    // A private process fetches large payloads as part of its ordinary traffic.
    const bool is_traffic = !call.caller.permissions.role && route.method == "GET";
    return is_denied || (is_admin_action && !is_traffic);
  }
  // The console reads without credentials to learn whether it must show the sign-in form.
  const bool has_no_token = status == 401 && !call.request.headers.find("Authorization");
  if (!is_admin_action && (!is_denied || has_no_token)) return false;
  // The sign-in throttle already bounds wrong passwords for an existing user.
  if (status == 401 && !call.audit_detail.target.empty()) return true;
  return anonymous_rate_limit_.try_acquire(
      fmt::format("{} {} {}", call.request.network, route.method, route.path));
}

HandlerResult AdminLog::record_call(const Route& route, const RouteSchema& schema, const RequestContext& call,
                                    HandlerResult result) {
  const int status = get_http_status(result);
  if (!should_record(route, call, status)) return result;
  const auto target =
      call.audit_detail.target.empty() ? join(call.path_parameters, " ") : call.audit_detail.target;
  const AdminEvent event{
      .timestamp = get_wall_time(),
      .actor = call.caller.name,
      .address = call.request.peer,
      .action = route.action.empty() ? schema.get_operation_name() : std::string(route.action),
      .target = escape_unprintable(target.substr(0, limits::kib)),
      .status = status,
      .detail = format_admin_detail(schema, call, result)};
  const auto recorded = call.services.authenticator.accounts.record_event(event);
  if (recorded) return result;
  spdlog::error("not in the admin log: {} {} by {}, status {}: {}", event.action, quote(event.target),
                event.actor, event.status, recorded.error().message);
  if (route.method == "GET" && result && *result) return std::unexpected(recorded.error());
  return result;
}

}  // namespace waybill::api
