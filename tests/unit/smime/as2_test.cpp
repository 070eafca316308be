#include "protocols/as2/mdn.hpp"
#include "protocols/mime/base64.hpp"
#include "tests/unit/smime/fixture.hpp"

namespace waybill::packaging {
namespace {

const std::string signed_mdn_options =
    "signed-receipt-protocol=optional, pkcs7-signature; signed-receipt-micalg=";
const std::string automatic_mode = "automatic-action/MDN-sent-automatically; ";

Result<as2::As2Headers> parse_as2_headers_with(const Fields& overrides) {
  Fields headers{
      {"as2-from", "ACME"}, {"AS2-TO", "GLOBEX"}, {"Message-Id", "<1@acme>"}, {"Date", "whenever"}};
  headers.set_all(overrides);
  return as2::parse_as2_headers(headers);
}

as2::As2Headers make_mdn_request(const std::string& options) {
  return parse_as2_headers_with(
             {{"Disposition-Notification-To", ""}, {"Disposition-Notification-Options", options}})
      .value();
}

MimeMessage make_mdn_message(const as2::As2Headers& request, const as2::Disposition& disposition) {
  auto serialized = as2::write_mdn(request, disposition, get_globex_identity(), test_time).value();
  return {std::move(serialized.headers), std::move(serialized.body)};
}

Result<as2::Mdn> receive_mdn(const MimeMessage& message,
                             SecurityRequirements requirements = no_requirements) {
  const auto unpacked = WB_TRY(receive_message(message, requirements));
  EXPECT_TRUE(as2::is_mdn(unpacked));
  return as2::parse_mdn(unpacked);
}

MimeMessage make_bare_mdn(std::string fields) {
  return {{{"Content-Type", "Message/Disposition-Notification"}}, std::move(fields)};
}

TEST(As2Names, AreCaseSensitiveAndMayBeQuotedWithSpacesAndEscapes) {
  EXPECT_EQ(parse_as2_headers_with({{"AS2-From", R"( "Acme \"East\" \\ Co" )"}}).value().from,
            R"(Acme "East" \ Co)");
  for (const auto& name : {std::string("aCmE"), std::string(" a \"b\" \\"), std::string(128, '"')}) {
    EXPECT_EQ(as2::parse_as2_headers(as2::format_as2_headers({name, "b", "", {}}, test_time)).value().from,
              name);
  }
  EXPECT_EQ(as2::format_as2_headers({"a b", "c", "", {}}, test_time).get("AS2-From"), "\"a b\"");
  for (const auto& name :
       {std::string(), std::string(129, 'a'), std::string("\"a\" b"), std::string("a\x01")}) {
    EXPECT_TRUE(is_failure(parse_as2_headers_with({{"AS2-To", name}}), Code::bad_request, "AS2-To")) << name;
  }
  EXPECT_TRUE(
      is_failure(as2::parse_as2_headers({{"AS2-From", "a"}, {"AS2-From", "b"}}), Code::bad_request, "two"));
}

TEST(MdnOptions, AreUnfoldedAndParsedByNameInAnyOrderAndSpacing) {
  const auto request = make_mdn_request(
                           "Signed-Receipt-MicAlg = Optional ,md5,\r\n\tSHA-384 , sha1 ;\r\n "
                           "signed-receipt-protocol=required,PKCS7-Signature;")
                           .mdn_request.value();
  EXPECT_TRUE(request.signature_requested);
  EXPECT_EQ(request.digest, Digest::sha384);
  EXPECT_EQ(request.digest_spelling, "SHA-384");
  EXPECT_EQ(request.failure, "");
  EXPECT_FALSE(make_mdn_request("").mdn_request.value().signature_requested);
  EXPECT_FALSE(parse_as2_headers_with({}).value().mdn_request);
}

TEST(As2Headers, IsDeterministicAndHasNoFoldingOrExpectHeader) {
  const as2::As2Headers sent{"a", "b", "<" + std::string(900, 'i') + ">",
                             as2::MdnRequest{true, Digest::sha512, "", "", "https://a.example/as2"}};
  const auto headers = as2::format_as2_headers(sent, test_time);
  for (const auto& [name, value] : headers) EXPECT_TRUE(is_printable(value)) << name;
  EXPECT_FALSE(headers.find("Expect"));
  EXPECT_EQ(headers, as2::format_as2_headers(sent, test_time));
  const auto request = as2::parse_as2_headers(headers).value().mdn_request.value();
  EXPECT_TRUE(request.signature_requested);
  EXPECT_EQ(request.digest, Digest::sha512);
  EXPECT_EQ(request.return_url, "https://a.example/as2");
}

TEST(MessageIds, AreEchoedExactlyAndMatchedLoosely) {
  for (const auto& id : {std::string("no brackets"), std::string("<no-at>"), std::string(998, 'x')}) {
    const auto request =
        parse_as2_headers_with({{"Message-ID", id}, {"Disposition-Notification-To", "x"}}).value();
    EXPECT_EQ(receive_mdn(make_mdn_message(request, {})).value().original_message_id, id);
  }
  for (const auto* echoed_id : {"a@b", " <a@b> ", "<<a@b>>", "< a@b >"})
    EXPECT_EQ(as2::strip_angle_brackets(echoed_id), "a@b");
  EXPECT_TRUE(is_failure(parse_as2_headers_with({{"Message-ID", std::string(999, 'x')}}), Code::bad_request,
                         "Message-ID"));
}

TEST(Mdns, EchoPartnerDigestSpelling) {
  const auto mic = compute_test_mic(order_payload, Digest::sha384);
  const auto message =
      make_mdn_message(make_mdn_request(signed_mdn_options + "optional, SHA-384"), {.mic = mic});
  EXPECT_TRUE(message.body.contains(mime::to_base64(mic.bytes) + ", SHA-384\r\n"));
  EXPECT_TRUE(message.headers.get("Content-Type").contains("micalg=SHA-384;"));
  EXPECT_EQ(message.headers.get("AS2-From") + message.headers.get("AS2-To"), "GLOBEXACME");
  EXPECT_TRUE(openssl_read_signed(message.serialize()));
  const auto mdn = receive_mdn(message, {true, false}).value();
  EXPECT_TRUE(mdn.is_delivered);
  EXPECT_EQ(mdn.mic, mic);
  EXPECT_EQ(
      receive_mdn(make_mdn_message(make_mdn_request(signed_mdn_options + "optional, sha1"), {.mic = mic}))
          .value()
          .mic,
      mic);
}

TEST(Mdns, AreSignedOnErrorAndHaveMatchingModifier) {
  for (const auto& [code, modifier] : {std::pair(Code::signature, "authentication-failed"),
                                       {Code::decrypt, "decryption-failed"},
                                       {Code::decompress, "decompression-failed"},
                                       {Code::integrity, "integrity-check-failed"},
                                       {Code::insufficient_security, "insufficient-message-security"},
                                       {Code::conflict, "unexpected-processing-error"}}) {
    const auto message =
        make_mdn_message(make_mdn_request(signed_mdn_options + "optional, sha256"), {code, "No.\r\n--x", {}});
    const auto mdn = receive_mdn(message, {true, false}).value();
    EXPECT_EQ(mdn.disposition, automatic_mode + "processed/error: " + modifier);
    EXPECT_FALSE(mdn.is_delivered);
    EXPECT_EQ(mdn.explanation, "No.\\x0d\\x0a--x");
  }
  EXPECT_EQ(
      receive_mdn(make_mdn_message(make_mdn_request(signed_mdn_options + "required, md5"), {}), {true, false})
          .value()
          .disposition,
      automatic_mode + "failed/failure: unsupported MIC-algorithms");
  EXPECT_EQ(
      receive_mdn(make_mdn_message(make_mdn_request("signed-receipt-protocol=required, pgp-signature"), {}))
          .value()
          .disposition,
      automatic_mode + "failed/failure: unsupported format");
}

TEST(Mdns, WarningIsDeliveredButErrorAndFailureAreNot) {
  const auto is_delivered = [](const std::string& outcome) {
    return receive_mdn(make_bare_mdn("disposition:" + automatic_mode + outcome)).value().is_delivered;
  };
  for (const auto* outcome : {"processed", " Processed ;\n", "processed / Warning: error; duplicate-document",
                              "\r\n processed/warning\r\nWarning: late"}) {
    EXPECT_TRUE(is_delivered(outcome)) << outcome;
  }
  for (const auto* outcome :
       {"processed/Error: warning", "processed/error", "failed/Failure: processed", "deleted",
        "processed; error: x", "processed/warning,error", "processed\r\nError: x", ""}) {
    EXPECT_FALSE(is_delivered(outcome)) << outcome;
  }
}

TEST(Mdns, UseOnlyNotificationPartAndAcceptPreambleAndBase64) {
  const auto fields =
      "\nORIGINAL-MESSAGE-ID:1@acme\n\nDisposition: " + automatic_mode + "processed/error: x\n";
  for (const std::string text_part : {"\nDisposition: a; processed", "All is\n well"}) {
    const MimeMessage message{{{"Content-Type", "Multipart/Report;boundary=B"}},
                              "preamble\n--B\n" + text_part +
                                  "\n--B\ncontent-type: message/disposition-notification\n"
                                  "content-transfer-encoding: base64\n\n" +
                                  mime::to_base64_lines(fields) + "--B--"};
    const auto mdn = receive_mdn(message).value();
    EXPECT_FALSE(mdn.is_delivered);
    EXPECT_EQ(mdn.original_message_id, "1@acme");
    EXPECT_EQ(mdn.explanation, replace_substrings(text_part, "\n", ""));
    EXPECT_FALSE(mdn.mic);
  }
}

TEST(Mdns, RequireValidPartnerSignature) {
  auto message =
      make_mdn_message(make_mdn_request(signed_mdn_options + "optional, sha256"), {.code = Code::decrypt});
  message.body = replace_substrings(message.body, "/error: decryption-failed", "");
  EXPECT_TRUE(is_failure(receive_mdn(message), Code::integrity));
  EXPECT_TRUE(is_failure(receive_mdn(make_mdn_message(make_mdn_request(""), {}), {true, false}),
                         Code::insufficient_security));
}

TEST(Mdns, AreDistinguishedFromHtmlAndBounces) {
  const auto page = receive_message({{{"Content-Type", "text/html"}}, "<html>OK</html>"}).value();
  EXPECT_FALSE(as2::is_mdn(page));
  EXPECT_TRUE(is_failure(as2::parse_mdn(page), Code::mime, "no Disposition"));
  const auto bounce =
      receive_message({{{"Content-Type", "multipart/report; report-type=delivery-status"}}, ""});
  EXPECT_FALSE(as2::is_mdn(bounce.value()));
}

}  // namespace
}  // namespace waybill::packaging
