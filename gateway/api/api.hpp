#pragma once

#include "gateway/api/authenticator.hpp"
#include "gateway/api/config_manager.hpp"
#include "gateway/engine/engine.hpp"
#include "gateway/interfaces/reports.hpp"

namespace waybill::engine {
class MonitoringService;
class Suspension;
}  // namespace waybill::engine

// The HTTP handlers of the public and the private port.
namespace waybill::api {

// The dependencies of the routes. The referenced objects must outlive the handlers.
struct Services {
  const NodeSettings& settings;
  engine::Engine& engine;
  ConfigManager& config_manager;
  Authenticator& authenticator;
  ReportStore& reports;
  engine::MonitoringService& monitoring;
  engine::Suspension& suspension;
};

// Serves only the endpoints to which partners post documents.
HttpHandler make_public_handler(engine::Engine& engine);
HttpHandler make_private_handler(const Services& services);

}  // namespace waybill::api
