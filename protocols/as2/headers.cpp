#include "protocols/as2/headers.hpp"

#include <fmt/core.h>

#include "gateway/base/limits.hpp"
#include "protocols/mime/headers.hpp"
#include "protocols/smime/mic.hpp"

namespace waybill::as2 {
namespace {

// Returns an empty string if the header is absent.
Result<std::string> get_single_header(const Fields& headers, std::string_view name) {
  auto first = mime::unfold_header(headers.find(name).value_or(""));
  for (const auto& [key, value] : headers) {
    if (iequals(key, name) && mime::unfold_header(value) != first) {
      return fail(Code::bad_request, fmt::format("there are two different {} headers", name));
    }
  }
  if (!is_printable(first)) return fail(Code::bad_request, fmt::format("{} is not printable text", name));
  return first;
}

std::unexpected<Error> make_too_long_error(std::string_view header, std::size_t max_chars) {
  return fail(Code::bad_request,
              fmt::format("{} is longer than the limit of {} characters", header, max_chars));
}

Result<std::string> read_as2_name(const Fields& headers, std::string_view header) {
  auto name = WB_TRY(get_single_header(headers, header));
  if (std::string_view remaining = name; remaining.starts_with('"')) {
    auto unquoted = mime::consume_quoted_string(remaining);
    if (!remaining.empty() || !name.ends_with('"')) {
      return fail(Code::bad_request, fmt::format("{} has a stray quotation mark: {}", header, quote(name)));
    }
    name = std::move(unquoted);
  }
  if (name.empty()) return fail(Code::bad_request, fmt::format("the {} header is missing or empty", header));
  if (name.size() > limits::max_name_chars) return make_too_long_error(header, limits::max_name_chars);
  return name;
}

std::string format_as2_name(std::string_view name) {
  const auto text = escape_unprintable(name);
  return text.find_first_of(" \"\\") == std::string::npos ? text : mime::quote_string(text);
}

// One parameter of Disposition-Notification-Options.
struct NotificationOption {
  bool is_required = false;
  std::vector<std::string> values;
};

NotificationOption find_notification_option(std::string_view options, std::string_view name) {
  NotificationOption option;
  for (const auto parameter : split(options, ';')) {
    const auto equals = parameter.find('=');
    if (equals == std::string_view::npos || !iequals(trim(parameter.substr(0, equals)), name)) continue;
    for (const auto token : split(parameter.substr(equals + 1), ',')) {
      std::string value(trim(token));
      std::erase(value, '"');
      if (iequals(value, "required")) {
        option.is_required = true;
      } else if (!value.empty() && !iequals(value, "optional")) {
        option.values.push_back(std::move(value));
      }
    }
  }
  return option;
}

MdnRequest parse_notification_options(std::string_view options) {
  MdnRequest request;
  const auto digests = find_notification_option(options, "signed-receipt-micalg");
  for (const auto& spelling : digests.values) {
    if (const auto digest = smime::parse_digest(spelling)) {
      request.digest = *digest;
      request.digest_spelling = spelling;
      break;
    }
  }
  if (!digests.values.empty() && request.digest_spelling.empty())
    request.failure = "unsupported MIC-algorithms";
  const auto protocols = find_notification_option(options, "signed-receipt-protocol");
  for (const auto& protocol : protocols.values) {
    request.signature_requested |= to_lowercase(protocol).ends_with("pkcs7-signature");
  }
  if (protocols.is_required && !request.signature_requested) request.failure = "unsupported format";
  return request;
}

}  // namespace

Result<std::optional<MdnRequest>> parse_mdn_request(const Fields& headers) {
  if (!headers.find("Disposition-Notification-To")) return std::nullopt;
  const auto options = WB_TRY(get_single_header(headers, "Disposition-Notification-Options"));
  auto request = parse_notification_options(options);
  request.return_url = WB_TRY(get_single_header(headers, "Receipt-Delivery-Option"));
  return request;
}

void add_mdn_request_headers(const MdnRequest& request, const std::string& notification_address,
                             Fields& headers) {
  headers.add("Disposition-Notification-To", notification_address);
  if (request.signature_requested) {
    headers.add("Disposition-Notification-Options",
                "signed-receipt-protocol=optional, pkcs7-signature; signed-receipt-micalg=optional, " +
                    request.get_micalg());
  }
  headers.set_unless_empty("Receipt-Delivery-Option", escape_unprintable(request.return_url));
}

std::string MdnRequest::get_micalg() const {
  return smime::parse_digest(digest_spelling) == digest ? digest_spelling : smime::format_micalg(digest);
}

Result<As2Headers> parse_as2_headers(const Fields& headers) {
  As2Headers as2_headers;
  as2_headers.from = WB_TRY(read_as2_name(headers, "AS2-From"));
  as2_headers.to = WB_TRY(read_as2_name(headers, "AS2-To"));
  as2_headers.message_id = WB_TRY(get_single_header(headers, "Message-ID"));
  // Allowance for brackets and spaces, which are also stored in the audit log.
  constexpr std::size_t max_delimiter_chars = 16;
  if (strip_angle_brackets(as2_headers.message_id).size() > limits::max_transaction_id_chars ||
      as2_headers.message_id.size() > limits::max_transaction_id_chars + max_delimiter_chars) {
    return make_too_long_error("Message-ID", limits::max_transaction_id_chars);
  }
  as2_headers.mdn_request = WB_TRY(parse_mdn_request(headers));
  return as2_headers;
}

Fields format_as2_headers(const As2Headers& as2_headers, Time date) {
  Fields headers{{"AS2-Version", "1.2"},
                 {"AS2-From", format_as2_name(as2_headers.from)},
                 {"AS2-To", format_as2_name(as2_headers.to)}};
  headers.set_unless_empty("Message-ID", escape_unprintable(as2_headers.message_id));
  headers.add("Date", format_mail_date(date));
  headers.add("Subject", "AS2 message");
  headers.add("MIME-Version", "1.0");
  headers.add("EDIINT-Features", "multiple-attachments");
  // The address is mandatory, but receivers must ignore it.
  if (as2_headers.mdn_request)
    add_mdn_request_headers(*as2_headers.mdn_request, "as2@waybill.invalid", headers);
  return headers;
}

std::string strip_angle_brackets(std::string_view message_id) {
  auto id = trim(message_id);
  // Some products put brackets around an id that has them already.
  while (id.starts_with('<') && id.ends_with('>')) id = trim(id.substr(1, id.size() - 2));
  return std::string(id);
}

}  // namespace waybill::as2
