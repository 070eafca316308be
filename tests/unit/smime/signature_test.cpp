#include "protocols/cms/signature.hpp"

#include <openssl/obj_mac.h>

#include "protocols/cms/ber.hpp"
#include "protocols/cms/limits.hpp"
#include "protocols/mime/base64.hpp"
#include "tests/unit/smime/fixture.hpp"

namespace waybill::packaging {
namespace {

constexpr std::array all_digests{Digest::sha1, Digest::sha224, Digest::sha256, Digest::sha384,
                                 Digest::sha512};

TEST(Signatures, VerifyWithOrWithoutAttributesAndCertificatesInEveryScheme) {
  for (int bits = 0; bits < 24; ++bits) {
    const auto digest = all_digests.at(bits % all_digests.size());
    const OpensslSignOptions options{get_enum_names(digest).at(bits % all_digests.size()), (bits & 1) != 0,
                                     (bits & 2) != 0, (bits & 4) != 0, bits / 8 == 1};
    const auto& signer = bits / 8 == 2 ? get_ec_identity() : get_globex_identity();
    const auto received =
        receive_message(make_multipart_signed(order_entity, openssl_sign(signer, order_entity, options)));
    ASSERT_EQ(get_payload(received), order_payload) << bits;
    EXPECT_EQ(received->mic, compute_test_mic(order_entity, digest));
    EXPECT_EQ(received->verified_signature->signer.get_der(), signer.certificate.get_der());
  }
}

TEST(Signatures, MayNameTheDigestWithRsa) {
  auto signature = openssl_sign(get_globex_identity(), order_entity, {.include_certificate = false});
  const auto rsa = std::string("\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01");
  auto& last_arc = signature.at(signature.find(rsa) + rsa.size() - 1);
  last_arc = 11;
  EXPECT_EQ(get_payload(receive_message(make_multipart_signed(order_entity, signature))), order_payload);
  last_arc = 4;
  EXPECT_TRUE(
      is_failure(receive_message(make_multipart_signed(order_entity, signature)), Code::signature, "MD5"));
}

TEST(Signatures, VerifyWithOpenSsl) {
  for (const auto digest : all_digests) {
    for (const auto padding : {SignaturePadding::pkcs1, SignaturePadding::pss}) {
      for (const auto* signer : {&get_globex_identity(), &get_ec_identity()}) {
        const auto signature = cms::create_signature(*signer, digest, padding,
                                                     compute_test_mic(order_payload, digest).bytes, test_time)
                                   .value();
        EXPECT_TRUE(openssl_verify(signature, order_payload, signer->certificate)) << to_string(digest);
        EXPECT_FALSE(openssl_verify(signature, order_payload + " ", signer->certificate));
      }
    }
  }
  const auto part =
      openssl_read_signed(to_mime_message(pack_payload("ST*850~\r\n", {.encrypt = {}})).serialize());
  EXPECT_EQ(MimeMessage::parse(part.value()).body, "ST*850~\r\n");
}

TEST(Signatures, SignerInfoTakesPrecedenceOverMicalg) {
  const auto signature = openssl_sign(get_globex_identity(), order_entity, {.digest = "sha384"});
  for (const auto* micalg : {"sha1", "SHA-384", "\"sha-256, sha1\"", "unknown", ""}) {
    EXPECT_EQ(receive_message(make_multipart_signed(order_entity, signature, micalg)).value().mic,
              compute_test_mic(order_entity, Digest::sha384));
  }
}

TEST(Signatures, CoverTheExactBytesEvenInBareLfFraming) {
  const std::string part = "content-type:   text/plain;\n\tcharset=x\n\n\r\none\ntwo\r\n\n";
  auto message = make_signed_message(part);
  const auto received = receive_message(message);
  ASSERT_EQ(get_payload(received), "\r\none\ntwo\r\n\n");
  EXPECT_EQ(read_as_string(received->verified_signature->signed_part), part);
  EXPECT_TRUE(openssl_verify(read_as_string(received->verified_signature->signature), part,
                             get_globex_identity().certificate));
  message.body = "--=B\n" + part +
                 replace_substrings(message.body.substr(message.body.find("\r\n--=B\r\n")), "\r\n", "\n");
  EXPECT_EQ(receive_message(message).value().mic, compute_test_mic(part));
}

TEST(Signatures, AcceptOnlyConfiguredCertificates) {
  const auto untrusted_result = receive_message(
      make_multipart_signed(order_entity, openssl_sign(get_untrusted_identity(), order_entity)));
  EXPECT_TRUE(
      is_failure(untrusted_result, Code::signature,
                 "signed by a certificate with serial 66 of issuer CN=stranger; globex has CN=globex"));
  const auto same_name_identity = make_identity("globex", 0x1F);
  for (const bool attributes : {true, false}) {
    const auto signature = openssl_sign(same_name_identity, order_entity, {.include_attributes = attributes});
    EXPECT_TRUE(is_failure(receive_message(make_multipart_signed(order_entity, signature)), Code::signature,
                           "does not verify"));
  }
  EXPECT_FALSE(has_openssl_errors());
}

TEST(Signatures, ChangedContentFailsTheIntegrityCheck) {
  for (const bool attributes : {true, false}) {
    auto message = make_signed_message(order_entity, {.include_attributes = attributes});
    message.body = replace_substrings(message.body, "ST*850", "ST*851");
    EXPECT_TRUE(is_failure(receive_message(message), Code::integrity, "changed"));
  }
}

TEST(Signatures, Md5IsRejectedByName) {
  EXPECT_TRUE(is_failure(receive_message(make_signed_message(order_entity, {.digest = "md5"})),
                         Code::signature, "MD5"));
}

TEST(Signatures, SignedAttributesAreNotAcceptedAsContent) {
  using namespace cms;
  const auto signature = openssl_sign(get_globex_identity(), order_entity, {.include_certificate = false});
  Element info(signature);
  info.pop_child();
  auto signed_data = info.pop_child().pop_child();
  std::string fields;
  for (int i = 0; i < 3; ++i) fields += signed_data.pop_child().get_encoding();
  auto signer = signed_data.pop_child().pop_child();
  std::string stripped;
  for (int i = 0; i < 3; ++i) stripped += signer.pop_child().get_encoding();
  const auto attributes = encode_der(tag::set, signer.pop_child(tag::make_context_tag(0)).get_content());
  stripped += signer.get_content();
  const auto forged = encode_content_info(NID_pkcs7_signed,
                                          fields + encode_der(tag::set, encode_der(tag::sequence, stripped)));
  ASSERT_TRUE(openssl_verify(forged, attributes, get_globex_identity().certificate));
  EXPECT_TRUE(
      is_failure(receive_message(make_multipart_signed(attributes, forged)), Code::mime, "no MIME headers"));
}

TEST(Signatures, EncapsulatedContentYieldsDetachedSignature) {
  const auto entity = order_entity + make_random_bytes(10'000);
  const auto message = make_pkcs7_message(
      openssl_sign(get_globex_identity(), entity, {.digest = "sha512", .detached = false}));
  const auto received = receive_message(message, {true, false}, get_acme_keys(), 7);
  ASSERT_EQ(get_payload(received), order_payload + make_random_bytes(10'000));
  EXPECT_EQ(received->mic, compute_test_mic(entity, Digest::sha512));
  EXPECT_TRUE(openssl_verify(read_as_string(received->verified_signature->signature), entity,
                             get_globex_identity().certificate));
}

TEST(Signatures, AreLimitedInSizeDepthAndNumber) {
  EXPECT_TRUE(is_failure(receive_message(make_multipart_signed(
                             order_entity, make_random_bytes(limits::max_cms_structure_bytes))),
                         Code::signature, "larger than the limit"));
  EXPECT_TRUE(is_failure(receive_message(make_multipart_signed(
                             order_entity, join(std::vector<std::string>(50'000, "\x30\x80"), ""))),
                         Code::signature, "malformed"));
  EXPECT_TRUE(is_failure(receive_message(make_signed_message(
                             to_mime_message(pack_payload(order_payload, {.encrypt = {}})).serialize())),
                         Code::mime, "more than once"));
  auto third_part = make_signed_message(order_entity);
  third_part.body = replace_substrings(third_part.body, "--=B--", "--=B\r\n\r\nmore\r\n--=B--");
  EXPECT_TRUE(is_failure(receive_message(third_part), Code::mime, "two parts"));
}

TEST(CertificateRollover, AcceptsOldAndNewWithSerialZeroAndSpecialCharacters) {
  const auto successor = make_identity("Größe, \"Inc\" + *", 0);
  auto keys = get_acme_keys();
  keys.identities.push_back(successor);
  keys.trusted_certificates.push_back({successor.certificate, test_time});
  for (const auto* signer : {&get_globex_identity(), &successor}) {
    for (const auto* recipient : {&get_acme_identity(), &successor}) {
      const auto entity =
          make_multipart_signed(order_entity, openssl_sign(*signer, order_entity)).serialize();
      const auto received =
          receive_message(make_pkcs7_message(openssl_encrypt({recipient->certificate}, entity)), {}, keys);
      ASSERT_EQ(get_payload(received), order_payload);
      EXPECT_EQ(received->verified_signature->signer.get_der(), signer->certificate.get_der());
      EXPECT_EQ(received->decryption->recipient.get_der(), recipient->certificate.get_der());
    }
  }
  EXPECT_TRUE(successor.certificate.get_description().contains("Größe"));
  EXPECT_TRUE(successor.certificate.get_description().contains("serial 00, SHA-256 "));
}

TEST(CertificateRollover, ASuccessorMayKeepTheNameAndTheSerial) {
  const auto same_serial_identity = make_identity("acme", 0xAC);
  const smime::UnpackingKeys keys{
      {same_serial_identity, get_acme_identity()},
      {{same_serial_identity.certificate, test_time}, {get_acme_identity().certificate, test_time}},
      "acme"};
  for (const auto* identity : {&same_serial_identity, &get_acme_identity()}) {
    const auto entity =
        make_multipart_signed(order_entity, openssl_sign(*identity, order_entity)).serialize();
    const auto received =
        receive_message(make_pkcs7_message(openssl_encrypt({identity->certificate}, entity)), {}, keys)
            .value();
    EXPECT_EQ(received.decryption->recipient.get_der(), identity->certificate.get_der());
    EXPECT_EQ(received.verified_signature->signer.get_der(), identity->certificate.get_der());
  }
}

TEST(CertificateRollover, ErrorNamesExpiredCertificateAndRemedy) {
  const auto message = make_signed_message(order_entity);
  const auto receive_later = [&](Time until) {
    ViewSource body(message.body);
    return smime::unpack_message(
        message.headers, body, {{}, {{get_globex_identity().certificate, until}}, "globex"}, no_requirements,
        Digest::sha256, test_time + std::chrono::years(20), get_blob_store());
  };
  EXPECT_TRUE(is_failure(receive_later(get_globex_identity().certificate.get_not_after()), Code::signature,
                         "globex's certificate expired on 2039-12-31; add its successor, or until: DATE"));
  EXPECT_TRUE(is_failure(receive_later(test_time), Code::signature, "was trusted until 2030-05-31"));
  EXPECT_EQ(get_payload(receive_later(test_time + std::chrono::years(21))), order_payload);
}

}  // namespace
}  // namespace waybill::packaging
