#include "protocols/mail/delivery_report.hpp"

#include <algorithm>

#include "gateway/base/strings.hpp"
#include "protocols/mime/encoded_words.hpp"
#include "protocols/mime/multipart.hpp"
#include "protocols/mime/transfer_encoding.hpp"

namespace waybill::mail {
namespace {

constexpr std::size_t max_reason_bytes = 400;
constexpr std::size_t max_quoted_id_count = 8;
constexpr std::size_t max_recipients = 100;
// The maximum line length of RFC 5322, with an allowance for folding.
constexpr std::size_t max_report_field_bytes = 2000;

// Returns the values of up to `max_count` lines that start with the header `name`, in any part of `body`.
std::vector<std::string> find_field_values(std::string_view body, std::string_view name,
                                           std::size_t max_count) {
  const auto lowercase_body = to_lowercase(body);
  const auto line_prefix = '\n' + to_lowercase(name) + ':';
  std::vector<std::string> values;
  for (auto offset = lowercase_body.find(line_prefix);
       offset != std::string::npos && values.size() < max_count;
       offset = lowercase_body.find(line_prefix, offset + 1))
    values.push_back(
        mime::parse_header_block(body.substr(offset + 1, max_report_field_bytes)).fields.get(name));
  return values;
}

bool is_from_mail_server(const Fields& headers) {
  const auto senders = mime::parse_addresses(headers.get("From"));
  return headers.find("X-Failed-Recipients") ||
         (!senders.empty() && senders.front().starts_with("mailer-daemon"));
}

// The decoded parts of a report. A returned message is not opened: it may itself hold a report.
struct ReportParts {
  std::string delivery_status;
  std::string other_text;
};

// Stops at the first malformed part, since servers truncate the message that they return.
void collect_report_parts(const Fields& headers, std::string_view body, int depth, ReportParts& parts) {
  constexpr int max_depth = 3;
  ViewSource source(body);
  mime::Reader reader(source);
  const auto type = mime::get_content_type(headers);
  if (!type.value.starts_with("multipart/")) {
    auto& text = type.value.ends_with("delivery-status") ? parts.delivery_status : parts.other_text;
    text += '\n' + mime::read_body(headers, reader, body.size()).value_or("");
    return;
  }
  mime::MultipartReader multipart(reader, type);
  while (depth < max_depth && multipart.next_part().value_or(false)) {
    const auto entity = read_all(multipart, body.size());
    if (!entity) return;
    const auto header_block = mime::parse_header_block(*entity);
    collect_report_parts(header_block.fields, std::string_view(*entity).substr(header_block.size), depth + 1,
                         parts);
  }
}

Bounce::Outcome decide_outcome(const Fields& headers, const std::string& delivery_status) {
  using enum Bounce::Outcome;
  const auto has_value = [&](std::string_view name, std::string_view prefix) {
    return std::ranges::any_of(
        find_field_values(delivery_status, name, max_recipients),
        [&](const std::string& value) { return to_lowercase(value).starts_with(prefix); });
  };
  if (has_value("Action", "failed")) return failed;
  if (has_value("Action", "")) return not_failed;
  if (has_value("Status", "5.")) return failed;
  if (has_value("Status", "")) return not_failed;
  // Exim and Gmail set this header on a final failure only.
  return headers.find("X-Failed-Recipients") ? failed : unknown;
}

}  // namespace

std::optional<Bounce> read_bounce(const Fields& headers, std::string_view body) {
  const auto type = mime::get_content_type(headers);
  const bool is_report = type.value == "multipart/report";
  const bool is_declared =
      (is_report && to_lowercase(type.parameters.get("report-type")).ends_with("delivery-status")) ||
      is_from_mail_server(headers);
  if (!is_report && !is_declared) return std::nullopt;
  ReportParts parts;
  collect_report_parts(headers, body, 0, parts);
  const auto& status = parts.delivery_status;
  if (!is_declared && status.empty()) return std::nullopt;

  Bounce bounce{.outcome = decide_outcome(headers, status),
                .message_ids = find_field_values(parts.other_text + '\n' + std::string(body), "Message-ID",
                                                 max_quoted_id_count)};
  if (const auto replied_id = headers.find("In-Reply-To")) bounce.message_ids.emplace_back(*replied_id);
  const auto diagnostic_code = join(find_field_values(status, "Diagnostic-Code", 1), "");
  const auto reason =
      join(find_field_values(status, "Status", 1), "") + ' ' +
      (diagnostic_code.empty() ? mime::decode_words(headers.get("Subject")) : diagnostic_code);
  bounce.reason = escape_unprintable(trim(reason).substr(0, max_reason_bytes));
  return bounce;
}

}  // namespace waybill::mail
