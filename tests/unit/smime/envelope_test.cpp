#include "protocols/cms/envelope.hpp"

#include <openssl/obj_mac.h>

#include <set>

#include "protocols/cms/ber.hpp"
#include "tests/unit/smime/fixture.hpp"

namespace waybill::packaging {
namespace {

// In the order of Cipher.
constexpr std::array openssl_ciphers{"des-ede3-cbc", "aes-128-cbc", "aes-192-cbc", "aes-256-cbc",
                                     "aes-128-gcm",  "aes-192-gcm", "aes-256-gcm"};

// An envelope encrypted to Acme, split into its fields so that a test can modify the ciphertext.
struct CapturedEnvelope {
  explicit CapturedEnvelope(const std::string& entity, const char* cipher = "aes-256-cbc") {
    const auto envelope = make_encrypted_message(entity, {.cipher = cipher, .streamed = false}).body;
    cms::Element info(envelope);
    info.pop_child();
    auto enveloped = info.pop_child().pop_child();
    recipients = enveloped.pop_child().get_encoding();
    recipients += enveloped.pop_child().get_encoding();
    auto content = enveloped.pop_child();
    algorithm = content.pop_child().get_encoding();
    algorithm += content.pop_child().get_encoding();
    ciphertext = content.pop_child().get_content();
    mac = enveloped.pop_child().get_content();
  }

  MimeMessage make_message(const std::string& other_ciphertext) const {
    const auto content =
        algorithm + cms::encode_der(cms::tag::make_primitive_context_tag(0), other_ciphertext);
    return make_pkcs7_message(cms::encode_content_info(
        NID_pkcs7_enveloped, recipients + cms::encode_der(cms::tag::sequence, content)));
  }

  std::string recipients;
  std::string algorithm;
  std::string ciphertext;
  std::string mac;
};

// Returns the result codes for all 256 values of the last plaintext byte. At least one value is valid
// padding.
std::set<Code> collect_padding_outcomes(const CapturedEnvelope& captured, std::string ciphertext,
                                        SecurityRequirements requirements = signed_and_encrypted) {
  std::set<Code> outcomes;
  for (int byte = 0; byte < 256; ++byte) {
    ciphertext.at(ciphertext.size() - 17) = static_cast<char>(byte);
    const auto received = receive_message(captured.make_message(ciphertext), requirements);
    outcomes.insert(received ? Code::ok : received.error().code);
  }
  return outcomes;
}

TEST(Envelopes, DecryptWithOpenSsl) {
  for (std::size_t i = 0; i < 2 * openssl_ciphers.size(); ++i) {
    const auto content = make_random_bytes(i == 3 ? 300'000 : i * 4);
    const auto encryption_params =
        cms::generate_encryption_params(get_acme_identity().certificate, static_cast<Cipher>(i / 2),
                                        static_cast<KeyTransport>(i % 2), content.size());
    EXPECT_EQ(
        openssl_decrypt(read_as_string(cms::encrypt_envelope(encryption_params.value(), Stream::of(content))),
                        get_acme_identity()),
        content)
        << i;
  }
}

TEST(Envelopes, AcceptIndefiniteLengthBerAndTrailingLineEnding) {
  const auto payload = make_random_bytes(20'000);
  for (std::size_t i = 0; i < 2 * openssl_ciphers.size(); ++i) {
    auto message = make_encrypted_message("Content-Type: a/b\r\n\r\n" + payload,
                                          {.cipher = openssl_ciphers.at(i / 2), .streamed = i % 2 == 0});
    EXPECT_EQ(message.body.starts_with("\x30\x80"), i % 2 == 0);
    message.body += "\r\n";
    const auto received = receive_message(message, {false, true}, get_acme_keys(), 1000 + i);
    ASSERT_EQ(get_payload(received), payload) << i;
    EXPECT_EQ(received->decryption->cipher, static_cast<Cipher>(i / 2));
  }
}

TEST(Envelopes, AcceptOaepKeyIdsAndMultipleRecipients) {
  for (const char* oaep : {static_cast<const char*>(nullptr), "sha1", "sha256", "sha512"}) {
    for (const bool key_id : {false, true}) {
      const auto envelope =
          openssl_encrypt({get_globex_identity().certificate, get_acme_identity().certificate}, order_entity,
                          {.oaep_digest = oaep, .use_key_id = key_id});
      EXPECT_EQ(get_payload(receive_message(make_pkcs7_message(envelope))), order_payload);
    }
  }
  const auto envelope =
      openssl_encrypt({get_ec_identity().certificate, get_acme_identity().certificate}, order_entity);
  EXPECT_EQ(get_payload(receive_message(make_pkcs7_message(envelope))), order_payload);
}

TEST(Envelopes, ErrorNamesUnknownRecipient) {
  EXPECT_TRUE(is_failure(
      receive_message(
          make_pkcs7_message(openssl_encrypt({get_untrusted_identity().certificate}, order_entity))),
      Code::decrypt, "encrypted to serial 66 of issuer CN=stranger; we have CN=acme, serial AC"));
  EXPECT_TRUE(
      is_failure(smime::pack_message({}, {}, {}, {get_globex_identity(), get_ec_identity().certificate},
                                     test_time, get_blob_store()),
                 Code::encrypt, "not RSA"));
}

TEST(Envelopes, Rc2AndDesAreRejectedByName) {
  for (const auto& [nid, name] : {std::pair(NID_rc2_cbc, "RC2"), std::pair(NID_des_cbc, "DES")}) {
    CapturedEnvelope captured(order_entity);
    captured.algorithm = cms::encode_oid(NID_pkcs7_data) + cms::encode_algorithm(nid);
    EXPECT_TRUE(is_failure(receive_message(captured.make_message(captured.ciphertext)), Code::decrypt, name));
  }
}

TEST(Envelopes, GcmReleasesNoPlaintextBeforeTagVerification) {
  for (const auto& entity : {order_entity, make_signed_message(order_entity).serialize()}) {
    const auto valid_message = make_encrypted_message(entity, {.cipher = "aes-256-gcm", .streamed = false});
    for (const std::size_t from_end : {1, 20, 30, 60}) {
      auto message = valid_message;
      message.body.at(message.body.size() - from_end) ^= 1;
      EXPECT_TRUE(
          is_failure(receive_message(message), Code::decrypt, cms::make_decryption_error().error().message));
    }
  }
}

TEST(Envelopes, GcmRequiresTagButAcceptsItInCiphertext) {
  const CapturedEnvelope captured(order_entity, "aes-128-gcm");
  EXPECT_EQ(get_payload(receive_message(captured.make_message(captured.ciphertext + captured.mac))),
            order_payload);
  EXPECT_TRUE(is_failure(receive_message(captured.make_message(captured.ciphertext)), Code::decrypt));
}

TEST(Envelopes, AreRejectedIfTruncatedAtAnyByte) {
  for (const auto* cipher : {"aes-128-cbc", "aes-128-gcm"}) {
    auto message = make_encrypted_message(order_entity, {.cipher = cipher});
    while (!message.body.empty()) {
      message.body.pop_back();
      ASSERT_TRUE(is_failure(receive_message(message), Code::decrypt)) << message.body.size();
    }
  }
}

TEST(Envelopes, AcceptHeaderlessPayloadWithColonsInFirstLine) {
  for (const auto& payload : {std::string("UNA:+.? '\r\n\r\nUNB+UNOA:1+A:ZZ'"),
                              std::string("UNB+UNOA:1+A:ZZ'\n"), "UNA:+.? '" + std::string(50'000, 'A'),
                              "\r\n" + order_payload, make_random_bytes(100), std::string()}) {
    const auto received = receive_message(make_encrypted_message(payload));
    ASSERT_EQ(get_payload(received), payload);
    EXPECT_EQ(received->mic, compute_test_mic(payload));
  }
}

TEST(PaddingOracles, InvalidEncryptedKeyIsIndistinguishableFromOtherFailures) {
  const auto expected = cms::make_decryption_error().error().message;
  CapturedEnvelope captured(make_signed_message(order_entity).serialize());
  auto corrupted = captured.ciphertext;
  corrupted.front() ^= 1;
  EXPECT_TRUE(is_failure(receive_message(captured.make_message(corrupted), signed_and_encrypted),
                         Code::decrypt, expected));
  captured.recipients.back() ^= 1;
  // One random key in 256 yields valid padding. Its random plaintext must not be accepted as a payload
  // without MIME headers.
  for (int i = 0; i < 600; ++i) {
    const auto requirements = i == 0 ? signed_and_encrypted : no_requirements;
    ASSERT_TRUE(is_failure(receive_message(captured.make_message(captured.ciphertext), requirements),
                           Code::decrypt, expected));
  }
  EXPECT_FALSE(has_openssl_errors());
}

TEST(PaddingOracles, AppendedBlocksHaveOneOutcome) {
  auto unterminated = make_signed_message(order_entity);
  unterminated.body.resize(unterminated.body.size() - 2);
  auto changed = make_signed_message(order_entity);
  changed.body = replace_substrings(changed.body, "ST*850", "ST*851");
  for (const auto& [entity, outcome] :
       {std::pair(unterminated.serialize(), Code::ok), std::pair(changed.serialize(), Code::integrity),
        std::pair(make_compressed_message(unterminated.serialize()).serialize(), Code::ok),
        std::pair(order_entity, Code::insufficient_security), std::pair(order_payload, Code::decrypt)}) {
    const CapturedEnvelope captured(entity);
    EXPECT_EQ(collect_padding_outcomes(captured, captured.ciphertext + make_random_bytes(32)),
              std::set{outcome});
  }
}

TEST(PaddingOracles, ReplacedLastBlocksHaveOneOutcome) {
  const auto entity = make_signed_message(order_entity).serialize();
  const CapturedEnvelope plain(entity);
  EXPECT_EQ(collect_padding_outcomes(plain, make_random_bytes(32)), std::set{Code::decrypt});
  EXPECT_EQ(collect_padding_outcomes(plain, plain.ciphertext.substr(0, 1024) + make_random_bytes(32)),
            std::set{Code::mime});
  const CapturedEnvelope compressed(make_compressed_message(entity).serialize());
  EXPECT_EQ(
      collect_padding_outcomes(compressed, compressed.ciphertext.substr(0, 1024) + make_random_bytes(32)),
      std::set{Code::decompress});
}

TEST(PaddingOracles, BlocksSplicedIntoUnsignedHeadersAreRejected) {
  const CapturedEnvelope captured("X-Filler: " + std::string(80, 'x') + "\r\n" +
                                  make_signed_message(order_entity).serialize());
  for (unsigned seed = 1; seed <= 50; ++seed) {
    const auto spliced =
        captured.ciphertext.substr(0, 32) + make_random_bytes(32, seed) + captured.ciphertext.substr(32);
    ASSERT_TRUE(
        is_failure(receive_message(captured.make_message(spliced), signed_and_encrypted), Code::decrypt));
  }
}

TEST(PaddingOracles, InvalidPaddingFailsDecryptionIfUnsigned) {
  const CapturedEnvelope captured(order_entity);
  EXPECT_EQ(collect_padding_outcomes(captured, captured.ciphertext + make_random_bytes(32), no_requirements),
            (std::set{Code::ok, Code::decrypt}));
}

TEST(PaddingOracles, WrongSignerInValidEnvelopeIsSignatureFailure) {
  const auto entity =
      make_multipart_signed(order_entity, openssl_sign(get_untrusted_identity(), order_entity)).serialize();
  EXPECT_TRUE(
      is_failure(receive_message(make_encrypted_message(entity), signed_and_encrypted), Code::signature));
}

}  // namespace
}  // namespace waybill::packaging
