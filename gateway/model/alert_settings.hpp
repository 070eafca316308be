#pragma once

#include "gateway/model/transport_settings.hpp"

namespace waybill {

struct AlertMail {
  Endpoint relay;
  MailSettings settings;
  std::string from;
  std::string to;
};

// The section `alerts` of waybill.yaml, which has at least one channel.
struct AlertSettings {
  std::optional<Endpoint> webhook;
  std::optional<AlertMail> mail;
  // The minimum time between two failure alerts on one channel. Failures in between are included in the next
  // alert.
  Duration min_interval = std::chrono::minutes(1);
  // How long before its expiry a certificate is reported daily.
  Duration certificate_warning_period = std::chrono::days(30);
};

}  // namespace waybill
