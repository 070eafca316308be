#include "protocols/as2/mdn.hpp"
#include "protocols/mime/headers.hpp"
#include "tests/fuzz/targets/support.hpp"

// The input is an AS2 message or MDN, with its HTTP headers.
namespace waybill::fuzz {
namespace {

void check_mdn_round_trip(const as2::As2Headers& request, Code code) {
  const smime::Mic mic{request.mdn_request->digest, "digest"};
  const auto serialized_mdn = as2::write_mdn(request, {code, "", mic}, std::nullopt, fixed_time).value();
  for (const auto& [name, value] : serialized_mdn.headers)
    require(mime::check_header(name, value).has_value(), "a sender's text stays within its header");
  const auto parsed_headers =
      require_value(as2::parse_as2_headers(serialized_mdn.headers), "our headers can be read");
  require_equal(parsed_headers.to + '\n' + parsed_headers.from, request.from + '\n' + request.to,
                "the names come back");
  const auto entity = mime::format_header_block(serialized_mdn.headers) + serialized_mdn.body;
  const auto mdn = require_value(as2::parse_mdn(unpack_entity(entity, {false, false}, SIZE_MAX).value()),
                                 "our receipt can be read");
  require_equal(mdn.original_message_id, request.message_id, "the Message-ID comes back");
  require(mdn.is_delivered == (code == Code::ok && request.mdn_request->failure.empty()),
          "the verdict comes back");
}

bool run_mdn(std::string_view input) {
  const auto as2_headers = as2::parse_as2_headers(mime::parse_header_block(input).fields);
  if (!as2_headers) check_rejection(as2_headers.error());
  const bool is_mdn_requested = as2_headers && as2_headers->mdn_request;
  if (is_mdn_requested) check_mdn_round_trip(*as2_headers, input.size() % 2 == 0 ? Code::ok : Code::decrypt);
  const auto message = unpack_entity(input, {false, false}, SIZE_MAX);
  if (!message || !as2::is_mdn(*message)) return is_mdn_requested;
  const auto mdn = as2::parse_mdn(*message);
  if (!mdn) return reject_input(mdn.error());
  require(is_printable(mdn->original_message_id) && is_printable(mdn->disposition) &&
              is_printable(mdn->explanation),
          "a receipt's words are printable");
  if (mdn->mic) require(smime::Mic::parse(mdn->mic->to_header_value()) == mdn->mic, "a MIC comes back");
  return true;
}

std::vector<std::string> make_mdn_seeds() {
  const as2::As2Headers request{"globex", "Acme Inc", "<1@globex>",
                                as2::MdnRequest{.signature_requested = true, .return_url = "http://globex/"}};
  const auto format_mdn = [&](const as2::Disposition& disposition) {
    const auto serialized_mdn = as2::write_mdn(request, disposition, std::nullopt, fixed_time).value();
    return mime::format_header_block(serialized_mdn.headers) + serialized_mdn.body;
  };
  // NOLINTBEGIN(bugprone-suspicious-missing-comma): long seeds go on over several lines.
  return {
      mime::format_header_block(as2::format_as2_headers(request, fixed_time)),
      format_mdn({Code::ok, "", smime::Mic{Digest::sha1, std::string(20, 'm')}}),
      format_mdn({Code::decrypt, "No such key."}),
      "Content-Type: message/disposition-notification\n\n\nOriginal-Message-ID: <<1@globex>>\n"
      "Disposition: manual-action/MDN-sent-manually;\n processed/warning: duplicate\n\nWarning: again\n",
      "Content-Type: multipart/report; boundary=a\n\n--a\nThanks\n--a\nContent-Transfer-Encoding: base64\n"
      "Content-Type: message/disposition-notification\n\nRGlzcG9zaXRpb246IGE7IHByb2Nlc3NlZA==\n--a--"};
  // NOLINTEND(bugprone-suspicious-missing-comma)
}

}  // namespace

Target make_mdn_target() { return {run_mdn, make_mdn_seeds}; }

}  // namespace waybill::fuzz
