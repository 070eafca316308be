#include "gateway/config/remote/remote_endpoint.hpp"
#include "gateway/config/sections/sections.hpp"
#include "gateway/model/alert_settings.hpp"

namespace waybill::config {
namespace {

void read_retention(Reader& reader, NodeSettings& settings) {
  constexpr std::chrono::seconds min_retention{1};
  if (Duration retention{}; reader.read_duration("records", retention, min_retention))
    settings.record_retention = retention;
  if (Duration retention{}; reader.read_duration("payloads", retention, min_retention))
    settings.payload_retention = retention;
  if (settings.record_retention && settings.payload_retention > settings.record_retention)
    reader.report_error("payloads", "payloads go with their record, which is kept for less",
                        "shorten it, or raise `records`");
}

void read_alert_mail(Reader& reader, AlertMail& mail) {
  mail.settings.allow_cleartext = read_tls_server(reader, mail.relay, {"smtp", "smtps"});
  reader.require_key("from", "give the address that alerts come from");
  reader.read_string("from", mail.from, validate_mail_address);
  reader.require_key("to", "give the address that alerts go to");
  reader.read_string("to", mail.to, validate_mail_address);
}

void read_alerts(Reader& reader, AlertSettings& alerts) {
  reader.read_section("webhook", [&](Reader& webhook_reader) {
    auto& endpoint = alerts.webhook.emplace();
    read_endpoint(webhook_reader, endpoint, {"https", "http"}, "http");
    read_http_options(webhook_reader, endpoint);
  });
  reader.read_section("mail",
                      [&](Reader& mail_reader) { read_alert_mail(mail_reader, alerts.mail.emplace()); });
  if (!reader.has_key("webhook") && !reader.has_key("mail"))
    reader.report_error("", "alerts have nowhere to go", "add `webhook` or `mail`");
  reader.read_duration("every", alerts.min_interval, std::chrono::milliseconds(100));
  reader.read_duration("certificate_notice", alerts.certificate_warning_period);
}

}  // namespace

void read_log_retention_and_alerts(Reader& reader, NodeSettings& settings) {
  std::string log_format = "text";
  reader.read_string("log", log_format, make_choice_validator({"text", "json"}));
  settings.json_log = log_format == "json";
  reader.read_section("retention",
                      [&](Reader& retention_reader) { read_retention(retention_reader, settings); });
  reader.read_section("alerts", [&](Reader& alerts_reader) {
    AlertSettings alerts;
    read_alerts(alerts_reader, alerts);
    settings.alerts = std::make_shared<const AlertSettings>(std::move(alerts));
  });
}

}  // namespace waybill::config
