#pragma once

#include <optional>

#include "gateway/base/fields.hpp"
#include "gateway/base/result.hpp"

// The NATS client protocol: a control line for each operation, and after some a counted body.
namespace waybill::nats {

struct NatsMessage {
  std::string subject;
  Fields headers;
  std::string data;
  std::string reply_subject;
  // From the first line of its headers, such as 503 for a request without a responder. Zero if it has none.
  int status = 0;
  bool has_malformed_headers = false;
};

struct ServerOperation {
  // In lower case: "info", "msg" (also for HMSG), "ping", "pong", "+ok" or "-err".
  std::string name;
  // The rest of the control line.
  std::string arguments;
  std::int64_t subscription_id = 0;
  NatsMessage message;
};

// Consumes the first operation of `input`. Returns nullopt, with `input` unchanged, if it is incomplete.
Result<std::optional<ServerOperation>> parse_operation(std::string_view& input);
// PUB or HPUB. Headers without a value are left out.
Result<std::string> encode_publish(const NatsMessage& message);

}  // namespace waybill::nats
