#pragma once

#include "gateway/engine/monitoring/alert.hpp"
#include "gateway/engine/monitoring/metrics.hpp"
#include "gateway/model/alert_settings.hpp"

namespace waybill::engine {

// One alert destination for administrators. Its queue is a tap listener on ERROR, which the node that
// acquires a lease drains. Owns one background thread; the referents of `dependencies` must outlive it.
class AlertChannel : NonCopyable {
 public:
  // May block. Must return once its second argument, the cancellation check, returns true.
  using SendFunction = std::function<Status(const Alert&, const std::function<bool()>&)>;

  struct Dependencies {
    Context& context;
    const NodeSettings& settings;
    MonitoringStore& monitoring;
    Metrics& metrics;
  };

  // If `send` is empty, removes the listener of an earlier configuration and returns null.
  static Result<std::unique_ptr<AlertChannel>> open(const Dependencies& dependencies, const std::string& name,
                                                    SendFunction send);
  AlertChannel(const Dependencies& dependencies, std::string name, SendFunction send)
      : dependencies_(dependencies), name_(std::move(name)), send_(std::move(send)) {}
  ~AlertChannel() override { is_stopping_ = true; }

 private:
  Result<std::int64_t> ensure_listener();
  Duration run_iteration();
  Status report_failures();
  Status report_certificates();
  // Cancels the send once `has_lease` returns false, since another node may then send the alert.
  Status send_alert(const Alert& alert, const std::function<bool()>& has_lease);

  const Dependencies dependencies_;
  const AlertSettings& settings_ = *dependencies_.settings.alerts;
  const std::string name_;
  const SendFunction send_;
  std::int64_t listener_id_ = 0;
  Time next_certificate_check_at_;
  std::atomic<bool> is_stopping_ = false;
  std::optional<PeriodicTask> task_;
};

}  // namespace waybill::engine
