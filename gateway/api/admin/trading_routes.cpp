#include <boost/json/parse.hpp>

#include "gateway/api/admin/secrets.hpp"
#include "gateway/api/limits.hpp"
#include "gateway/api/request_context.hpp"
#include "gateway/base/limits.hpp"
#include "gateway/config/diagnostic_json.hpp"
#include "gateway/engine/http_status.hpp"
#include "gateway/engine/suspension.hpp"

namespace waybill::api {
namespace {

HandlerResult export_trading(const RequestContext& call) {
  const auto document = WB_TRY(call.services.config_manager.get_document());
  return engine::make_response(
      200, "application/yaml",
      config::make_export_header(hash_secret(document)) + config::format_trading_yaml(document));
}

HttpResponse make_diagnostics_response(const std::vector<config::Diagnostic>& diagnostics) {
  const auto count_suffix =
      diagnostics.size() > 1 ? " (and " + std::to_string(diagnostics.size() - 1) + " more)" : "";
  return make_problem_response({Code::configuration, diagnostics.front().format() + count_suffix},
                               {{"problems", config::diagnostics_to_json(diagnostics)}});
}

Result<ApplyOptions> parse_apply_options(const RequestContext& call) {
  ApplyOptions options{.author = call.caller.name};
  options.dry_run = WB_TRY(call.get_bool_parameter("dryRun"));
  options.discard = WB_TRY(call.get_bool_parameter("discard"));
  if (const int base_revision =
          WB_TRY(call.get_int_parameter("revision", -1, 0, std::numeric_limits<int>::max()));
      base_revision >= 0)
    options.base_revision = base_revision;
  return options;
}

HandlerResult make_apply_response(const RequestContext& call, const Result<ApplyResult>& result) {
  const auto apply_result = WB_TRY(result);
  if (!apply_result.diagnostics.empty()) return make_diagnostics_response(apply_result.diagnostics);
  if (apply_result.is_stored)
    call.audit_detail.detail = "stored as revision " + std::to_string(apply_result.revision);
  json::object body{{"revision", apply_result.revision},
                    {"applied", apply_result.is_stored},
                    {"changes", json::array(apply_result.changes.begin(), apply_result.changes.end())}};
  if (!apply_result.warnings.empty())
    body["warnings"] = json::array(apply_result.warnings.begin(), apply_result.warnings.end());
  return make_json_response(200, body);
}

HandlerResult apply_trading(const RequestContext& call) {
  auto options = WB_TRY(parse_apply_options(call));
  const auto source = call.get_parameter("source");
  if (!source.empty() && source != "file")
    return fail(Code::bad_request, "source must be \"file\" or absent, not " + quote(source));
  options.is_from_file = !source.empty();
  options.force = WB_TRY(call.get_bool_parameter("force"));
  options.export_digest = escape_unprintable(call.get_parameter("exportDigest"));
  const auto text = WB_TRY(read_all(*call.request.body, limits::max_trading_config_bytes));
  return make_apply_response(call, call.services.config_manager.apply(text, options));
}

json::object revision_to_json(const Revision& revision) {
  return {{"number", revision.number},
          {"createdAt", format_time(revision.created_at)},
          {"author", revision.author},
          {"changes", json::array(revision.changes.begin(), revision.changes.end())}};
}

HandlerResult list_revisions(const RequestContext& call) {
  const int limit = WB_TRY(call.get_int_parameter("limit", 100, 1, bounds::max_page_size));
  const auto before_number = WB_TRY(call.get_cursor());
  const auto revisions =
      WB_TRY(call.services.config_manager.get_revision_store().list_history(before_number, limit));
  json::object response_body{{"revisions", to_json_array(revisions, revision_to_json)}, {"next", nullptr}};
  if (!revisions.empty() && revisions.back().number > 1) response_body["next"] = revisions.back().number;
  return make_json_response(200, response_body);
}

Result<Revision> find_requested_revision(const RequestContext& call) {
  auto& revisions = call.services.config_manager.get_revision_store();
  const auto& name = call.path_parameters.front();
  if (name == "latest") return revisions.load_latest();
  const auto number = parse_integer(name).value_or(0);
  auto revision = WB_TRY(revisions.load_at_or_before(number));
  if (number > 0 && revision.number == number) return revision;
  return fail(Code::not_found, "there is no revision " + quote(name));
}

HandlerResult show_revision(const RequestContext& call) {
  const auto revision = WB_TRY(find_requested_revision(call));
  return make_json_response(200, {{"number", revision.number},
                                  {"trading", json::parse(revision.number > 0 ? revision.document : "{}")}});
}

HandlerResult restore_revision(const RequestContext& call) {
  const auto options = WB_TRY(parse_apply_options(call));
  const auto revision = WB_TRY(find_requested_revision(call));
  return make_apply_response(call, call.services.config_manager.restore(revision, options));
}

HandlerResult resume_trading(const RequestContext& call) {
  const bool resumed = WB_TRY(call.services.suspension.resume());
  return make_json_response(200, {{"resumed", resumed}});
}

}  // namespace

std::vector<Route> get_trading_routes() {
  return {{"GET", "/v1/trading", export_trading, needs::viewer, "export-configuration"},
          {"PUT", "/v1/trading", apply_trading, needs::admin, "apply"},
          {"GET", "/v1/revisions", list_revisions, needs::viewer},
          {"GET", "/v1/revisions/{number}", show_revision, needs::viewer, "view-revision"},
          {"POST", "/v1/revisions/{number}/restore", restore_revision, needs::admin, "restore-revision"},
          {"POST", "/v1/resume", resume_trading, needs::admin, "resume"}};
}

}  // namespace waybill::api
