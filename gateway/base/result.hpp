#pragma once

#include <expected>
#include <string>
#include <utility>

// Error handling: status codes, Result<T> and WB_TRY.
namespace waybill {

// The catalogue of statusCode values. 300 to 499 are also used, for a partner's own HTTP status.
enum class Code : int {
  ok = 200,
  no_http_response = 510,
  ftp = 601,
  no_reply_in_time = 620,
  mime = 630,
  encrypt = 631,
  decrypt = 632,
  sign = 633,
  signature = 634,
  compress = 635,
  decompress = 636,
  receipt_mismatch = 638,
  negative_receipt = 640,
  configuration = 660,
  bad_request = 700,
  unknown_partner = 701,
  unknown_operation = 702,
  conflict = 703,
  not_found = 704,
  unauthenticated = 705,
  too_large = 706,
  unavailable = 707,
  storage = 708,
  backlog_full = 709,
  no_listener = 710,
  expired = 711,
  cancelled = 712,
  invalid_document = 713,
  insufficient_security = 714,
  too_late = 715,
  given_up = 716,
  parked = 717,
  integrity = 718,
  truncated = 719,
  backlog_held = 720,
  mail = 721,
  bounced = 722,
  edi_envelope = 723,
  edi_rejected = 724,
  acknowledgment_overdue = 725,
  forbidden = 726,
  throttled = 727,
  tampered = 728,
  internal = 799,
};

struct Error {
  Code code = Code::internal;
  // States the cause and, if there is one, the remedy. Never contains a secret.
  std::string message;
  // Whether the same action may succeed later.
  bool retry = false;
};

template <typename T>
using Result = std::expected<T, Error>;
using Status = Result<void>;

inline std::unexpected<Error> fail(Code code, std::string message) {
  return std::unexpected(Error{code, std::move(message), false});
}

inline std::unexpected<Error> make_transient_error(Code code, std::string message) {
  return std::unexpected(Error{code, std::move(message), true});
}

}  // namespace waybill

#define WB_JOIN_TOKENS(a, b) a##b
#define WB_JOIN(a, b) WB_JOIN_TOKENS(a, b)
#define WB_TRY_AS(name, ...)                                      \
  ({                                                              \
    auto name = (__VA_ARGS__);                                    \
    if (!(name)) return std::unexpected(std::move(name).error()); \
    *std::move(name);                                             \
  })

// Yields the value of a Result, or returns its error from the enclosing function. Use it as a statement or
// an initialiser: GCC leaks the members already built when it returns from inside a braced list.
#define WB_TRY(...) WB_TRY_AS(WB_JOIN(wb_tried_, __COUNTER__), __VA_ARGS__)
