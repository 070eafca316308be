#include "tests/unit/smime/fixture.hpp"

namespace waybill::packaging {
namespace {

const std::string packed_headers =
    "Content-Type: application/edi-x12\r\nContent-Disposition: attachment; filename=\"po.edi\"\r\n"
    "Content-Transfer-Encoding: binary\r\n\r\n";

Status check_returned_mic(const smime::PackResult& sent, const smime::Mic& returned_mic) {
  return smime::check_mic(sent.stored_message, sent.mic, returned_mic);
}

TEST(MicCoverage, DependsOnReceivedLayers) {
  const auto compute_received_mic = [](const MimeMessage& message) {
    ViewSource body(message.body);
    return smime::unpack_message(message.headers, body, get_acme_keys(), no_requirements, Digest::sha512,
                                 test_time, get_blob_store())
        .value()
        .mic;
  };
  const auto with_headers = compute_test_mic(order_entity, Digest::sha512);
  EXPECT_EQ(compute_received_mic(make_signed_message(order_entity)),
            compute_test_mic(order_entity, Digest::sha256));
  EXPECT_EQ(compute_received_mic(make_encrypted_message(order_entity)), with_headers);
  EXPECT_EQ(compute_received_mic(make_compressed_message(order_entity)), with_headers);
  EXPECT_EQ(compute_received_mic(make_encrypted_message(make_compressed_message(order_entity).serialize())),
            with_headers);
  EXPECT_EQ(compute_received_mic(MimeMessage::parse(order_entity)),
            compute_test_mic(order_payload, Digest::sha512));
}

TEST(MicCoverage, IsVerifiedWithDigestNamedInMdn) {
  for (int i = 0; i < 12; ++i) {
    SmimeOptions options{.compress = static_cast<Compression>(i / 4)};
    if (i & 1) options.sign.reset();
    if (i & 2) options.encrypt.reset();
    const auto sent = pack_payload(order_payload, options);
    const auto signature = receive_message(to_mime_message(sent)).value().verified_signature;
    const auto mic_input = signature ? read_as_string(signature->signed_part)
                           : i == 3  ? order_payload
                                     : packed_headers + order_payload;
    for (const auto digest : {Digest::sha256, Digest::sha1}) {
      EXPECT_TRUE(is_success(check_returned_mic(sent, compute_test_mic(mic_input, digest)))) << i;
      EXPECT_TRUE(is_failure(check_returned_mic(sent, compute_test_mic(mic_input + "x", digest)),
                             Code::receipt_mismatch, "other content"))
          << i;
    }
  }
}

TEST(MicCoverage, MayOmitHeadersOnlyForCompressedOnlyMessage) {
  SmimeOptions options{.sign = {}, .encrypt = {}, .compress = Compression::before_signing};
  EXPECT_TRUE(
      is_success(check_returned_mic(pack_payload(order_payload, options), compute_test_mic(order_payload))));
  options.encrypt = Cipher::aes128_cbc;
  EXPECT_TRUE(
      is_failure(check_returned_mic(pack_payload(order_payload, options), compute_test_mic(order_payload)),
                 Code::receipt_mismatch, "without the MIME"));
}

TEST(MicMismatch, ErrorNamesLikelyCause) {
  const auto lf = replace_substrings(order_payload, "\r\n", "\n");
  const auto code = Code::receipt_mismatch;
  const auto sent = pack_payload(order_payload, {.compress = Compression::after_signing});
  EXPECT_TRUE(is_failure(
      check_returned_mic(sent, compute_test_mic(packed_headers + replace_substrings(lf, "\n", "\r\n"))), code,
      "the MIC would match if line ends were CRLF"));
  EXPECT_TRUE(is_failure(check_returned_mic(sent, compute_test_mic(packed_headers + lf, Digest::sha1)), code,
                         "line ends were LF:"));
  EXPECT_TRUE(is_failure(
      check_returned_mic(sent, compute_test_mic(replace_substrings(packed_headers, "\r\n", "\n") + lf)), code,
      "headers too"));
  EXPECT_TRUE(
      is_failure(check_returned_mic(pack_payload(order_payload, {.compress = Compression::before_signing}),
                                    compute_test_mic(packed_headers + order_payload)),
                 code, "after decompressing"));
}

TEST(DigestNames, AreNormalisedAndDigestsComparedAsBytes) {
  for (const auto* name : {"sha1", "SHA-1", "rsa-sha1", " \"sha1\" "}) {
    EXPECT_EQ(smime::Mic::parse(std::string("YWJj,") + name), (smime::Mic{Digest::sha1, "abc"})) << name;
  }
  for (const auto* name : {"sha256", "sha-256", "SHA_256", "sha2-256", "RSA-SHA256"}) {
    EXPECT_EQ(smime::Mic::parse(std::string(" YW I ,") + name).value().to_header_value(), "YWI=, sha256")
        << name;
  }
  for (const auto* text : {"YWJj, md5", "YWJj", ", sha1", "?, sha1"})
    EXPECT_FALSE(smime::Mic::parse(text)) << text;
}

}  // namespace
}  // namespace waybill::packaging
