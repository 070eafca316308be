#pragma once

#include "gateway/engine/monitoring/certificates.hpp"

// The content of alerts.
namespace waybill::engine {

struct Alert {
  std::string title;
  // Human-readable; the first line is the title.
  std::string text;
  std::string json;
};

// Summarizes any number of ERROR messages in bounded memory. Not thread-safe.
class FailureSummary {
 public:
  void add_failure(const Fields& error);
  Alert make_alert(const std::string& installation) const;

 private:
  // statusCode, fromTp and toTp.
  using GroupKey = std::array<std::string, 3>;
  struct Group {
    std::int64_t count = 0;
    std::vector<Fields> examples;
  };

  std::map<GroupKey, Group> groups_;
  std::int64_t total_count_ = 0;
};

Alert make_certificate_alert(const std::string& installation,
                             const std::vector<ConfiguredCertificate>& expiring, Time now);

}  // namespace waybill::engine
