#include "gateway/api/request_context.hpp"
#include "gateway/engine/cluster/cluster.hpp"
#include "gateway/engine/http_status.hpp"

namespace waybill::api {
namespace {

json::array build_bridges_json(const RequestContext& call) {
  json::array list;
  for (const auto& bridge : call.services.engine.bridges.get_health()) {
    json::object entry{{"name", bridge.name},
                       {"kind", bridge.kind},
                       {"status", bridge.is_up ? "up" : "down"},
                       {"since", format_time(bridge.changed_at)}};
    if (!bridge.reason.empty()) entry["cause"] = bridge.reason;
    list.push_back(std::move(entry));
  }
  return list;
}

HandlerResult describe_node(const RequestContext& call) {
  const auto& settings = call.services.settings;
  return make_json_response(200, {{"installation", settings.installation},
                                  {"prefix", settings.prefix},
                                  {"publicUrl", call.context.public_url},
                                  {"version", WAYBILL_VERSION},
                                  {"revision", call.services.config_manager.get_revision_number()},
                                  {"suspended", call.context.is_suspended()},
                                  {"bridges", build_bridges_json(call)}});
}

HandlerResult list_nodes(const RequestContext& call) {
  const auto& cluster = call.context.cluster;
  const auto node_to_json = [&](const ClusterMember& node) {
    return json::object{{"id", node.id.text()},
                        {"name", escape_unprintable(node.name)},
                        {"state", to_string(node.state)},
                        {"self", node.id == cluster.get_node_id()},
                        {"version", node.version},
                        {"revision", node.revision},
                        {"startedAt", format_time(node.started_at)},
                        {"seenAt", format_time(node.last_heartbeat_at)}};
  };
  json::array nodes;
  for (const auto& node : WB_TRY(cluster.list_members())) nodes.push_back(node_to_json(node));
  return make_json_response(200, {{"nodes", std::move(nodes)}});
}

HandlerResult describe_api(const RequestContext& /*call*/) {
  constexpr const char* description =
#include "openapi.inc"
      ;
  return engine::make_response(200, "application/json", description);
}

HandlerResult check_liveness(const RequestContext& /*call*/) {
  return make_json_response(200, {{"status", "alive"}});
}

HandlerResult check_readiness(const RequestContext& call) {
  WB_TRY(call.context.cluster.check_not_draining());
  WB_TRY(call.context.conversation_store.check_writable());
  json::object response_body{{"status", "ready"}};
  if (auto bridges = build_bridges_json(call); !bridges.empty())
    response_body["bridges"] = std::move(bridges);
  return make_json_response(200, response_body);
}

}  // namespace

std::vector<Route> get_node_routes() {
  return {{"GET", "/v1/node", describe_node, needs::viewer_or_subjects},
          {"GET", "/v1/nodes", list_nodes, needs::viewer},
          {"GET", "/v1/openapi.json", describe_api, needs::anonymous},
          {"GET", "/healthz", check_liveness, needs::anonymous},
          {"GET", "/readyz", check_readiness, needs::anonymous}};
}

}  // namespace waybill::api
