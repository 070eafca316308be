#include "gateway/engine/monitoring/alert_channel.hpp"

#include <spdlog/spdlog.h>

#include "gateway/base/limits.hpp"
#include "gateway/engine/messaging/delivery_lease.hpp"
#include "gateway/engine/messaging/listener_admin.hpp"
#include "protocols/cms/digest.hpp"

namespace waybill::engine {
namespace {

using namespace std::chrono_literals;

// If a node crashes while sending an alert, another node sends it after this time.
constexpr Duration alert_lease_duration = 2min;
constexpr Duration alert_send_timeout = 30s;
constexpr Duration max_alert_poll_interval = 5s;
// Bounds the memory and the time of one alert.
constexpr std::size_t max_claims_per_alert = 50;

std::string format_alert_listener_name(const std::string& channel) { return "waybill.alerts." + channel; }

}  // namespace

Result<std::unique_ptr<AlertChannel>> AlertChannel::open(const Dependencies& dependencies,
                                                         const std::string& name, SendFunction send) {
  if (!send) {
    if (const auto stale_listener = dependencies.context.listeners.find(format_alert_listener_name(name)))
      WB_TRY(dependencies.context.listeners.remove(stale_listener->id));
    return nullptr;
  }
  auto channel = std::make_unique<AlertChannel>(dependencies, name, std::move(send));
  channel->listener_id_ = WB_TRY(channel->ensure_listener());
  channel->task_.emplace([self = channel.get()] { return self->run_iteration(); });
  return channel;
}

// Registers the listener if it does not exist, and returns its id.
Result<std::int64_t> AlertChannel::ensure_listener() {
  auto& context = dependencies_.context;
  const auto subject = context.policy.installation.subject("*", Suffix::error);
  const auto found = context.listeners.find(format_alert_listener_name(name_));
  if (found && found->subject == subject) return found->id;
  WB_TRY(register_listener(
      context, {format_alert_listener_name(name_), subject, "Alerts by " + name_, ListenerKind::tap}));
  return WB_TRY(context.listeners.find(format_alert_listener_name(name_))).id;
}

Duration AlertChannel::run_iteration() {
  for (const auto& status : {report_failures(), report_certificates()}) {
    // DeadlineSweeper already logs an unavailable database.
    if (!status && status.error().code != Code::unavailable && !is_stopping_)
      spdlog::warn("channel={} an alert is not sent yet: {}", name_, status.error().message);
  }
  return std::min(settings_.min_interval, max_alert_poll_interval);
}

Status AlertChannel::report_failures() {
  auto& deliveries = dependencies_.context.deliveries;
  if (WB_TRY(deliveries.find_ready_listeners({listener_id_}, now())).empty()) return {};
  if (!WB_TRY(dependencies_.monitoring.try_acquire_lease("failures by " + name_, now(),
                                                         now() + settings_.min_interval)))
    return {};
  FailureSummary summary;
  std::vector<DeliveryId> ids;
  const auto claimed_at = now();
  for (bool has_more = true; has_more && ids.size() < max_claims_per_alert * limits::max_pull_messages;) {
    const auto claimed = WB_TRY(deliveries.claim(
        {listener_id_, "alerts", limits::max_pull_messages, now(), now() + alert_lease_duration}));
    has_more = claimed.size() == limits::max_pull_messages;
    for (const auto& error : claimed) {
      summary.add_failure(error.fields);
      ids.push_back(error.id);
    }
  }
  if (ids.empty()) return {};
  DeliveryLease lease(deliveries, ids, claimed_at, alert_lease_duration);
  auto send_status = lease.renew();
  if (send_status)
    send_status = send_alert(summary.make_alert(dependencies_.settings.installation),
                             [&] { return lease.check().has_value(); });
  // In pages, which bounds each transaction.
  for (std::span remaining_ids(ids); !remaining_ids.empty();) {
    const auto page =
        remaining_ids.first(std::min<std::size_t>(remaining_ids.size(), limits::max_pull_messages));
    remaining_ids = remaining_ids.subspan(page.size());
    WB_TRY(send_status ? deliveries.confirm({page.begin(), page.end()},
                                            dependencies_.context.make_delivery_transition_function())
                       : deliveries.release({page.begin(), page.end()}, now()));
  }
  return send_status;
}

// The lease name includes a hash of the certificates, so that a newly expiring one is reported immediately
// instead of the next day.
Status AlertChannel::report_certificates() {
  if (now() < next_certificate_check_at_) return {};
  next_certificate_check_at_ = now() + std::min<Duration>(settings_.min_interval, 1min);
  // The listener may have been removed.
  listener_id_ = WB_TRY(ensure_listener());
  auto expiring = list_configured_certificates(dependencies_.context, dependencies_.settings);
  std::erase_if(expiring, [&](const ConfiguredCertificate& entry) {
    return entry.has_successor || entry.expires_at > get_wall_time() + settings_.certificate_warning_period;
  });
  if (expiring.empty()) return {};
  std::string expiry_descriptions;
  for (const auto& entry : expiring) expiry_descriptions += describe_expiry(entry, get_wall_time());
  const auto lease_name =
      "certificates by " + name_ + ' ' + to_hex(cms::compute_digest(Digest::sha256, expiry_descriptions));
  const Time lease_expires_at = now() + alert_lease_duration;
  if (!WB_TRY(dependencies_.monitoring.try_acquire_lease(lease_name, now(), lease_expires_at))) return {};
  const auto is_lease_valid = [&] { return now() < lease_expires_at; };
  auto send_status = send_alert(
      make_certificate_alert(dependencies_.settings.installation, expiring, get_wall_time()), is_lease_valid);
  // Another node may have acquired the lease by now and sent the alert.
  if (!send_status && !is_lease_valid()) return send_status;
  WB_TRY(dependencies_.monitoring.set_lease_expiry(lease_name,
                                                   now() + (send_status ? 24h : settings_.min_interval)));
  return send_status;
}

Status AlertChannel::send_alert(const Alert& alert, const std::function<bool()>& has_lease) {
  if (!has_lease())
    return make_transient_error(Code::unavailable, "the alert's lease expired before it was sent");
  auto send_status = send_(alert, [&, deadline = now() + alert_send_timeout] {
    return is_stopping_ || now() > deadline || !has_lease();
  });
  dependencies_.metrics.record_alert(name_, send_status.has_value());
  if (send_status) spdlog::info("channel={} sent an alert: {}", name_, alert.title);
  return send_status;
}

}  // namespace waybill::engine
