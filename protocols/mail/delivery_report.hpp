#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gateway/base/fields.hpp"

// Parses delivery status notifications (bounces) for outbound mail.
namespace waybill::mail {

struct Bounce {
  enum class Outcome {
    failed,
    // Delayed, delivered, relayed or expanded.
    not_failed,
    // The report has only human-readable text, from which nothing is inferred.
    unknown,
  };

  Outcome outcome = Outcome::unknown;
  // The status code and the rejecting server's diagnostic text, printable.
  std::string reason;
  // The Message-IDs that the report quotes, with their angle brackets.
  std::vector<std::string> message_ids;
};

// Reads a delivery report (RFC 3464) or a mail server's own form of one. `body` may be just its start.
std::optional<Bounce> read_bounce(const Fields& headers, std::string_view body);

}  // namespace waybill::mail
