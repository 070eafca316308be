#include "protocols/mail/headers.hpp"

#include "gateway/base/strings.hpp"
#include "protocols/mime/encoded_words.hpp"
#include "protocols/mime/headers.hpp"

namespace waybill::mail {

Fields format_mail_headers(const MailHeaders& mail_headers, Time date) {
  Fields headers{{"From", mail_headers.from},
                 {"To", mail_headers.to},
                 {"Subject", mime::encode_words(mail_headers.subject)},
                 {"Date", format_mail_date(date)},
                 {"Message-ID", mail_headers.message_id},
                 {"Auto-Submitted", mail_headers.is_auto_reply ? "auto-replied" : "auto-generated"},
                 {"MIME-Version", "1.0"}};
  // `in_reply_to` is untrusted input from the partner.
  if (is_printable(mail_headers.in_reply_to))
    headers.set_unless_empty("In-Reply-To", mail_headers.in_reply_to);
  return headers;
}

std::string format_subject(std::string_view name, std::string_view value) {
  return std::string(name) + '=' + mime::quote_string(value);
}

std::string get_subject_value(std::string_view subject, std::string_view name) {
  const auto text = mime::decode_words(subject);
  const auto offset = to_lowercase(text).find(to_lowercase(name) + '=');
  if (offset == std::string::npos) return "";
  auto remaining = std::string_view(text).substr(offset + name.size() + 1);
  return escape_unprintable(remaining.starts_with('"') ? mime::consume_quoted_string(remaining)
                                                       : remaining.substr(0, remaining.find_first_of(" ;,")));
}

bool is_automatic_reply(const Fields& headers) {
  return to_lowercase(headers.get("Auto-Submitted")).starts_with("auto-replied") ||
         headers.find("X-Autoreply") || headers.find("X-Autorespond") ||
         iequals(headers.get("Precedence"), "auto_reply") || headers.get("Return-Path") == "<>";
}

}  // namespace waybill::mail
