#pragma once

#include "gateway/base/fields.hpp"
#include "gateway/base/time.hpp"

// Formats and parses RFC 5322 mail headers.
namespace waybill::mail {

struct MailHeaders {
  std::string from;
  std::string to;
  std::string subject;
  // Both include their angle brackets. `in_reply_to` may be empty.
  std::string message_id;
  std::string in_reply_to;
  // Selects the Auto-Submitted value (RFC 3834), which suppresses automatic replies.
  bool is_auto_reply = false;
};

Fields format_mail_headers(const MailHeaders& mail_headers, Time date);

// operationID="Orders/1.0/Quote"
std::string format_subject(std::string_view name, std::string_view value);
// Returns the value of `name` in that form, anywhere in `subject`; empty if it is absent.
std::string get_subject_value(std::string_view subject, std::string_view name);

// True for an out-of-office or similar reply; false for mail that is merely auto-generated.
bool is_automatic_reply(const Fields& headers);

}  // namespace waybill::mail
