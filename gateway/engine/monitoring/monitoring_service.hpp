#pragma once

#include "gateway/engine/audit/auditor.hpp"
#include "gateway/engine/monitoring/metrics.hpp"
#include "gateway/interfaces/remote_clients.hpp"

namespace waybill::engine {

class AlertChannel;
class RetentionTask;

struct MonitoringDependencies {
  AuditTrail& audit_trail;
  Retention& retention;
  MonitoringStore& monitoring;
  RemoteClientFactory& client_factory;
};

// Owns the background services beside message processing: audit checkpoints, retention, metrics and alerts.
// `context`, `settings` and the dependencies must outlive it.
class MonitoringService : public MonitoringDependencies, NonCopyable {
 public:
  // Call before the engine starts, so that every failure is counted and reported.
  static Result<std::unique_ptr<MonitoringService>> start(Context& context,
                                                          const MonitoringDependencies& dependencies,
                                                          const NodeSettings& settings);
  MonitoringService(Context& context, const MonitoringDependencies& dependencies,
                    const NodeSettings& settings);
  ~MonitoringService() override;

  // In Prometheus's text format.
  std::string render_metrics() const;

  Auditor auditor;

 private:
  Context& context_;
  const NodeSettings& settings_;
  Metrics metrics_;
  std::unique_ptr<RetentionTask> retention_task_;
  std::unique_ptr<AlertChannel> webhook_channel_;
  std::unique_ptr<AlertChannel> mail_channel_;
};

}  // namespace waybill::engine
