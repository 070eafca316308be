#include "gateway/api/request_context.hpp"
#include "gateway/engine/http_status.hpp"
#include "gateway/engine/monitoring/monitoring_service.hpp"
#include "gateway/engine/monitoring/partner_test.hpp"

namespace waybill::api {
namespace {

HandlerResult download_evidence(const RequestContext& call) {
  const auto id = WB_TRY(call.get_path_id("conversation"));
  auto response = make_download_response(Blob(), "application/x-tar");
  response.body = WB_TRY(engine::export_evidence(call.context, call.services.monitoring.audit_trail, id));
  response.headers.set("Content-Disposition", "attachment; filename=\"evidence-" + id.text() + ".tar\"");
  return response;
}

HandlerResult verify_audit(const RequestContext& call) {
  const auto page = WB_TRY(
      call.services.monitoring.auditor.verify(call.get_parameter("after"), call.get_parameter("checkpoint")));
  json::array violations;
  for (const auto& violation : page.violations)
    violations.push_back(
        json::object{{"kind", violation.kind}, {"id", violation.id}, {"problem", violation.problem}});
  json::object response_body{{"checkpoints", page.checkpoint_count},
                             {"adminEvents", page.admin_event_count},
                             {"conversations", page.conversation_count},
                             {"findings", std::move(violations)},
                             {"next", nullptr}};
  if (!page.next_cursor.empty()) response_body["next"] = page.next_cursor;
  if (page.newest_checkpoint && page.newest_checkpoint->number > 0)
    response_body["checkpoint"] = page.newest_checkpoint->to_string();
  return make_json_response(200, response_body);
}

HandlerResult test_partner(const RequestContext& call) {
  const bool sends_document = WB_TRY(call.get_bool_parameter("send"));
  const auto& partner = call.path_parameters.front();
  bool all_passed = true;
  json::array steps;
  for (const auto& step : WB_TRY(engine::test_partner(
           call.services.engine, call.services.monitoring.client_factory, partner, sends_document))) {
    all_passed = all_passed && step.result != engine::StepResult::failed;
    json::object object{{"subject", step.subject},
                        {"step", step.name},
                        {"result", to_string(step.result)},
                        {"detail", escape_unprintable(step.detail)}};
    if (!step.suggested_fix.empty()) object["fix"] = step.suggested_fix;
    steps.push_back(std::move(object));
  }
  return make_json_response(200, {{"partner", partner}, {"ok", all_passed}, {"steps", std::move(steps)}});
}

HandlerResult list_certificates(const RequestContext& call) {
  json::array list;
  for (const auto& entry : engine::list_configured_certificates(call.context, call.services.settings)) {
    json::object object{{"use", to_string(entry.use)},
                        {"owner", entry.owner},
                        {"description", entry.certificate.get_description()},
                        {"notBefore", format_time(entry.certificate.get_not_before())},
                        {"expiresAt", format_time(entry.expires_at)},
                        {"hasSuccessor", entry.has_successor}};
    if (entry.valid_from) object["from"] = format_time(*entry.valid_from);
    list.push_back(std::move(object));
  }
  return make_json_response(200, {{"certificates", std::move(list)}});
}

HandlerResult show_metrics(const RequestContext& call) {
  return engine::make_response(200, "text/plain; version=0.0.4; charset=utf-8",
                               call.services.monitoring.render_metrics());
}

}  // namespace

std::vector<Route> get_monitoring_routes() {
  return {
      {"GET", "/v1/conversations/{id}/evidence", download_evidence, needs::operator_role, "export-evidence"},
      {"POST", "/v1/audit/verify", verify_audit, needs::viewer},
      {"POST", "/v1/partners/{name}/test", test_partner, needs::operator_role, "test-partner"},
      {"GET", "/v1/certificates", list_certificates, needs::viewer},
      {"GET", "/metrics", show_metrics, needs::viewer}};
}

}  // namespace waybill::api
