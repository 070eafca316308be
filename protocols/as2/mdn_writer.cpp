#include <fmt/core.h>

#include "protocols/as2/mdn.hpp"
#include "protocols/cms/digest.hpp"
#include "protocols/mime/base64.hpp"
#include "protocols/mime/multipart.hpp"
#include "protocols/smime/layers.hpp"

namespace waybill::as2 {
namespace {

std::string_view get_error_modifier(Code code) {
  switch (code) {
    case Code::signature:
    case Code::unauthenticated:
    case Code::unknown_partner:
      return "authentication-failed";
    case Code::decrypt:
      return "decryption-failed";
    case Code::decompress:
      return "decompression-failed";
    case Code::integrity:
      return "integrity-check-failed";
    case Code::insufficient_security:
      return "insufficient-message-security";
    default:
      return "unexpected-processing-error";
  }
}

std::string format_disposition_type(const MdnRequest& request, Code code) {
  if (!request.failure.empty()) return "failed/failure: " + escape_unprintable(request.failure);
  return code == Code::ok ? "processed" : fmt::format("processed/error: {}", get_error_modifier(code));
}

Fields build_notification_fields(const As2Headers& message, const MdnRequest& request,
                                 const Disposition& disposition) {
  const auto recipient = "rfc822; " + escape_unprintable(message.to);
  Fields fields{
      {"Reporting-UA", "Waybill"}, {"Original-Recipient", recipient}, {"Final-Recipient", recipient}};
  fields.set_unless_empty("Original-Message-ID", escape_unprintable(message.message_id));
  fields.add("Disposition", "automatic-action/MDN-sent-automatically; " +
                                format_disposition_type(request, disposition.code));
  if (const auto& mic = disposition.mic; mic && request.failure.empty()) {
    const bool has_sender_spelling = mic->digest == request.digest && !request.digest_spelling.empty();
    fields.add("Received-Content-MIC", has_sender_spelling
                                           ? mime::to_base64(mic->bytes) + ", " + request.get_micalg()
                                           : mic->to_header_value());
  }
  return fields;
}

std::string build_mdn_text(const MdnRequest& request, const Disposition& disposition) {
  if (!disposition.explanation.empty()) return escape_unprintable(disposition.explanation);
  return disposition.code == Code::ok && request.failure.empty() ? "The message was received and stored."
                                                                 : "The message was not accepted.";
}

}  // namespace

Result<SerializedMdn> write_mdn(const As2Headers& request, const Disposition& disposition,
                                const std::optional<cms::Identity>& signer, Time now) {
  const auto mdn_request = request.mdn_request.value_or(MdnRequest{});
  const auto boundary = mime::generate_boundary();
  auto type =
      fmt::format(R"(multipart/report; report-type=disposition-notification; boundary="{}")", boundary);
  auto body = fmt::format(
      "--{0}\r\nContent-Type: text/plain; charset=utf-8\r\n\r\n{1}\r\n\r\n"
      "--{0}\r\nContent-Type: message/disposition-notification\r\n\r\n{2}--{0}--\r\n",
      boundary, build_mdn_text(mdn_request, disposition),
      mime::format_header_block(build_notification_fields(request, mdn_request, disposition)));
  if (mdn_request.signature_requested && signer) {
    const auto report = mime::format_header_block({{"Content-Type", type}}) + body;
    const smime::Mic mic{mdn_request.digest, cms::compute_digest(mdn_request.digest, report)};
    auto framing = WB_TRY(
        smime::build_signed_framing(mic, mdn_request.get_micalg(), *signer, SignaturePadding::pkcs1, now));
    type = std::move(framing.content_type);
    body = framing.prefix + report + framing.suffix;
  }
  auto headers =
      format_as2_headers({request.to, request.from, "<" + Id::make().text() + "@waybill>", {}}, now);
  headers.set("Subject", "Message Disposition Notification");
  headers.add("Content-Type", std::move(type));
  return SerializedMdn{std::move(headers), std::move(body)};
}

}  // namespace waybill::as2
