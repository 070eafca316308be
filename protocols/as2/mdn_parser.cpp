#include <algorithm>

#include "protocols/as2/limits.hpp"
#include "protocols/as2/mdn.hpp"
#include "protocols/mime/multipart.hpp"
#include "protocols/mime/transfer_encoding.hpp"

namespace waybill::as2 {
namespace {

constexpr std::string_view notification_type = "message/disposition-notification";

struct MdnParts {
  std::string text_part;
  std::optional<std::string> notification_part;
};

std::string truncate_mdn_text(std::string_view text) {
  return escape_unprintable(text.substr(0, limits::max_mdn_text_bytes));
}

Status add_part(Source& source, MdnParts& mdn_parts) {
  mime::Reader part(source);
  auto header_block = WB_TRY(mime::peek_header_block(part));
  // The human-readable part may lack even the blank line after its headers.
  if (header_block.terminator != mime::HeaderBlock::Terminator::blank_line) header_block = {};
  part.skip(header_block.size);
  const auto type = mime::get_content_type(header_block.fields).value;
  auto text = mime::read_body(header_block.fields, part, limits::max_mdn_bytes);
  if (type == notification_type) {
    if (mdn_parts.notification_part) return fail(Code::mime, "the receipt has two disposition notifications");
    mdn_parts.notification_part = WB_TRY(std::move(text));
  } else if (mdn_parts.text_part.empty() && (type.empty() || type.starts_with("text/"))) {
    mdn_parts.text_part = text.value_or("");
  }
  return {};
}

Result<MdnParts> read_mdn_parts(const mime::Document& document) {
  if (document.content.size() > limits::max_mdn_bytes) {
    return fail(Code::too_large, "the receipt is larger than the limit of " +
                                     std::to_string(limits::max_mdn_bytes) + " bytes");
  }
  MdnParts mdn_parts;
  const auto type = mime::ParameterizedValue::parse(document.content_type);
  if (!type.value.starts_with("multipart/")) {
    mdn_parts.notification_part = WB_TRY(document.content.read(limits::max_mdn_bytes));
    return mdn_parts;
  }
  mime::Reader body(document.content.open());
  mime::MultipartReader parts(body, type);
  while (true) {
    const bool has_part = WB_TRY(parts.next_part());
    if (!has_part) return mdn_parts;
    WB_TRY(add_part(parts, mdn_parts));
  }
}

// Accepts blank lines before and between the fields.
Fields parse_notification_fields(std::string_view text) {
  Fields fields;
  while (!text.empty()) {
    const auto header_block = mime::parse_header_block(text);
    for (const auto& [name, value] : header_block.fields) fields.add(name, value);
    text.remove_prefix(header_block.size > 0 ? header_block.size : mime::get_header_length(text));
  }
  return fields;
}

// "mode; processed", or with "/warning: any text".
bool is_positive_disposition(std::string_view disposition) {
  const auto before_text = disposition.substr(0, disposition.find(':'));
  auto outcome = to_lowercase(before_text.substr(before_text.find(';') + 1));
  std::erase_if(outcome, [](char c) { return c == ' ' || c == ';'; });
  return (outcome == "processed" && before_text == disposition) || outcome == "processed/warning";
}

// Joins the Error, Failure and Warning fields and `text_part` into one line.
std::string build_explanation(const Fields& fields, std::string_view text_part) {
  std::string text;
  for (const auto* name : {"Error", "Failure", "Warning"}) text += fields.get(name) + ' ';
  text += text_part.substr(0, 2 * limits::max_mdn_text_bytes);
  std::ranges::replace_if(text, [](char c) { return c == '\r' || c == '\n' || c == '\t'; }, ' ');
  const auto duplicate_spaces =
      std::ranges::unique(text, [](char a, char b) { return a == ' ' && b == ' '; });
  text.erase(duplicate_spaces.begin(), duplicate_spaces.end());
  return truncate_mdn_text(trim(text));
}

}  // namespace

bool is_mdn(const smime::UnpackedMessage& message) {
  const auto type = mime::ParameterizedValue::parse(message.document.content_type);
  const auto report_type = type.parameters.find("report-type");
  return type.value == notification_type ||
         (type.value == "multipart/report" &&
          (!report_type || iequals(*report_type, "disposition-notification")));
}

Result<Mdn> parse_mdn(const smime::UnpackedMessage& message) {
  const auto mdn_parts = WB_TRY(read_mdn_parts(message.document));
  if (!mdn_parts.notification_part)
    return fail(Code::mime, "the receipt has no message/disposition-notification part");
  const auto fields = parse_notification_fields(*mdn_parts.notification_part);
  const auto disposition = fields.get("Disposition");
  if (disposition.empty()) {
    return fail(Code::mime, "it is not a receipt, as it has no Disposition: " +
                                quote(trim(*mdn_parts.notification_part)));
  }
  Mdn mdn;
  mdn.original_message_id = escape_unprintable(fields.get("Original-Message-ID"));
  mdn.disposition = truncate_mdn_text(disposition);
  mdn.is_delivered =
      is_positive_disposition(disposition) && fields.get("Error").empty() && fields.get("Failure").empty();
  mdn.mic = smime::Mic::parse(fields.get("Received-Content-MIC"));
  mdn.explanation = build_explanation(fields, mdn_parts.text_part);
  return mdn;
}

}  // namespace waybill::as2
