#include "gateway/engine/monitoring/monitoring_service.hpp"

#include <spdlog/spdlog.h>

#include "gateway/engine/audit/retention_task.hpp"
#include "gateway/engine/cluster/cluster.hpp"
#include "gateway/engine/monitoring/alert_channel.hpp"
#include "gateway/engine/monitoring/null_sink.hpp"
#include "gateway/engine/trading_index.hpp"
#include "protocols/mail/headers.hpp"
#include "protocols/mime/base64.hpp"
#include "protocols/mime/headers.hpp"

namespace waybill::engine {
namespace {

AlertChannel::SendFunction make_webhook_sender(HttpClient& http, const AlertSettings* settings) {
  if (settings == nullptr || !settings->webhook) return {};
  return [&http, settings](const Alert& alert, const std::function<bool()>& is_cancelled) -> Status {
    NullSink response_sink;
    const HttpClientRequest request{"POST",
                                    *settings->webhook,
                                    {},
                                    {{"Content-Type", "application/json"}},
                                    Stream::of(alert.json),
                                    [&](std::uint64_t, std::uint64_t) { return !is_cancelled(); }};
    const int status = WB_TRY(http.send_request(request, response_sink)).status;
    if (status >= 200 && status < 300) return {};
    return make_transient_error(Code::no_http_response, "the webhook answered " + std::to_string(status));
  };
}

Stream make_alert_mail(const Alert& alert, const AlertMail& settings) {
  auto headers = mail::format_mail_headers(
      {settings.from, settings.to, alert.title, "<" + Id::make().text() + "@waybill>"}, get_wall_time());
  headers.set_all({{"Auto-Submitted", "auto-generated"},
                   {"Content-Type", "text/plain; charset=utf-8"},
                   {"Content-Transfer-Encoding", "base64"}});
  std::string text;
  for (const auto line : split(alert.text, '\n')) text.append(line) += "\r\n";
  return Stream::of(mime::format_header_block(headers) + mime::to_base64_lines(text));
}

AlertChannel::SendFunction make_mail_alert_sender(RemoteClientFactory& client_factory,
                                                  const AlertSettings* settings) {
  if (settings == nullptr || !settings->mail) return {};
  return [&client_factory, &mail = *settings->mail](const Alert& alert,
                                                    const CancellationCheck& is_cancelled) -> Status {
    const auto relay = WB_TRY(client_factory.open_relay(mail.relay, mail.settings, is_cancelled));
    WB_TRY(relay->send(mail.from, mail.to, make_alert_mail(alert, mail)));
    return {};
  };
}

// Skips rejections, which are logged where they occur.
void log_failures(const CommitReport& report) {
  for (const auto& [conversation, opened, ended] : report.conversation_changes) {
    if (opened || !ended || conversation.state == State::completed || !conversation.outcome) continue;
    spdlog::warn("conversation={} state={} code={} {}", conversation.id.text(), to_string(conversation.state),
                 std::to_underlying(conversation.outcome->code),
                 escape_unprintable(conversation.outcome->message));
  }
}

}  // namespace

MonitoringService::MonitoringService(Context& context, const MonitoringDependencies& dependencies,
                                     const NodeSettings& settings)
    : MonitoringDependencies(dependencies),
      auditor(context, audit_trail),
      context_(context),
      settings_(settings) {
  monitoring.set_commit_observer([this](const CommitReport& report) {
    metrics_.record_counts(report);
    log_failures(report);
  });
  if (settings.record_retention || settings.payload_retention)
    retention_task_ = std::make_unique<RetentionTask>(
        retention, settings,
        [this](const RetentionCounts& retention_counts) { metrics_.record_counts(retention_counts); });
}

MonitoringService::~MonitoringService() { monitoring.set_commit_observer({}); }

Result<std::unique_ptr<MonitoringService>> MonitoringService::start(
    Context& context, const MonitoringDependencies& dependencies, const NodeSettings& settings) {
  auto service = std::make_unique<MonitoringService>(context, dependencies, settings);
  const AlertChannel::Dependencies channel_dependencies{context, settings, dependencies.monitoring,
                                                        service->metrics_};
  const auto* alerts = settings.alerts.get();
  service->webhook_channel_ =
      WB_TRY(AlertChannel::open(channel_dependencies, "webhook", make_webhook_sender(context.http, alerts)));
  service->mail_channel_ = WB_TRY(AlertChannel::open(
      channel_dependencies, "mail", make_mail_alert_sender(dependencies.client_factory, alerts)));
  return service;
}

std::string MonitoringService::render_metrics() const {
  GaugeSnapshot snapshot{.certificates = list_configured_certificates(context_, settings_),
                         .last_checkpoint_at = auditor.get_last_checkpoint_time(),
                         .partner_names = context_.get_trading_index()->get_config().partner_names};
  if (auto listeners = context_.listeners.list()) {
    snapshot.listeners = std::move(*listeners);
    if (auto queues = monitoring.count_queued_jobs()) snapshot.queues = std::move(*queues);
    if (auto nodes = context_.cluster.list_members()) snapshot.nodes = std::move(*nodes);
  }
  return metrics_.render(std::move(snapshot));
}

}  // namespace waybill::engine
