#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>
#include <zlib.h>

#include "protocols/cms/compression.hpp"
#include "protocols/cms/limits.hpp"
#include "protocols/mime/base64.hpp"
#include "protocols/mime/limits.hpp"
#include "tests/unit/smime/fixture.hpp"

namespace waybill::packaging {
namespace {

constexpr SmimeOptions no_security{.sign = {}, .encrypt = {}};

template <typename Enum>
Enum generate_enum() {
  return static_cast<Enum>(
      *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, get_enum_names(Enum{}).size())));
}

SmimeOptions generate_smime_options() {
  SmimeOptions options{generate_enum<Digest>(), generate_enum<SignaturePadding>(), generate_enum<Cipher>(),
                       generate_enum<KeyTransport>(), generate_enum<Compression>()};
  if (*rc::gen::element(false, false, true)) options.sign.reset();
  if (*rc::gen::element(false, false, true)) options.encrypt.reset();
  return options;
}

std::string generate_payload() {
  const auto fragment = rc::gen::oneOf(rc::gen::arbitrary<std::string>(),
                                       rc::gen::element<std::string>("\r\n", "\n", "\r", "\r\n--=_", "--\r\n",
                                                                     "Content-Type: multipart/signed\r\n"));
  return join(*rc::gen::scale(0.3, rc::gen::container<std::vector<std::string>>(fragment)), "");
}

MimeMessage encode_body_base64(MimeMessage message) {
  message.headers.set("Content-Transfer-Encoding", "base64");
  message.body = mime::to_base64_lines(message.body);
  return message;
}

// Calls zlib directly, because the gateway's compression level does not reach the ratio of a decompression
// bomb.
MimeMessage make_compression_bomb(std::size_t size) {
  const std::string zeros(size, '\0');
  std::string zlib(size / 500, '\0');
  uLongf compressed_size = zlib.size();
  EXPECT_EQ(compress(reinterpret_cast<Bytef*>(zlib.data()), &compressed_size,
                     reinterpret_cast<const Bytef*>(zeros.data()), size),
            Z_OK);
  return make_pkcs7_message(cms::encode_compressed_data_prefix(compressed_size) +
                            zlib.substr(0, compressed_size));
}

RC_GTEST_PROP(RoundTrip, AnySmimeOptionsWithAnyChunkSize, ()) {
  const auto options = generate_smime_options();
  const auto payload = generate_payload();
  const auto sent = pack_payload(payload, options, {{"Waybill-Transaction", "PO-1"}});
  const auto received =
      receive_message(to_mime_message(sent), {options.sign.has_value(), options.encrypt.has_value()},
                      get_acme_keys(), *rc::gen::element(1, 3, 16, 255, 100'000));
  RC_ASSERT(get_payload(received) == payload);
  RC_ASSERT(received->mic.to_header_value() == sent.mic.to_header_value());
  RC_ASSERT(received->document.file_name == "po.edi");
  RC_ASSERT(received->document.content_type == "application/edi-x12");
  RC_ASSERT(received->headers.get("Waybill-Transaction") == "PO-1");
  RC_ASSERT(received->is_compressed == (options.compress != Compression::none));
}

TEST(RoundTrip, LargeDocumentsAndNestedMessages) {
  const auto payload =
      make_random_bytes(700'001) + to_mime_message(pack_payload(order_payload, {.encrypt = {}})).serialize();
  for (const auto compress : {Compression::none, Compression::before_signing, Compression::after_signing}) {
    const auto message = to_mime_message(pack_payload(payload, {.compress = compress}));
    EXPECT_TRUE(get_payload(receive_message(message, {}, get_acme_keys(), 200'003)) == payload);
  }
  const auto inner = to_mime_message(pack_payload(order_payload, {}));
  const auto sent = smime::pack_message({Blob(inner.body), inner.headers.get("Content-Type"), ""}, {},
                                        no_security, {}, test_time, get_blob_store());
  EXPECT_EQ(get_payload(receive_message(to_mime_message(sent.value()))), inner.body);
}

RC_GTEST_PROP(Mutation, NeverYieldsAnotherPayloadUnderASignature, ()) {
  auto options = generate_smime_options();
  options.sign = Digest::sha256;
  const auto entity = to_mime_message(pack_payload(order_payload, options)).serialize();
  for (int iteration = 0; iteration < 8; ++iteration) {
    auto mutated = entity;
    const auto offset = *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, entity.size()));
    const auto byte = *rc::gen::resize(100, rc::gen::arbitrary<char>());
    mutated.replace(offset, *rc::gen::element(0, 1, 1, 1, 16), *rc::gen::element(0, 1, 1, 1, 16), byte);
    const auto received = receive_message(MimeMessage::parse(mutated), {true, false});
    RC_ASSERT((received ? get_payload(received) == order_payload : is_printable(received.error().message)));
    RC_ASSERT(!has_openssl_errors());
  }
}

RC_GTEST_PROP(ExtraHeaders, PrintableValuesRoundTripWithoutHeaderInjection, ()) {
  const auto fragment = rc::gen::element<std::string>(" ", "a", "\"", "\\", "=?UTF-8?Q?x?=", "?=", "注文",
                                                      "📦", ";", std::string(300, 'z'));
  auto value = join(*rc::gen::scale(0.1, rc::gen::container<std::vector<std::string>>(fragment)), "");
  const auto message = to_mime_message(
      pack_payload(order_payload, *rc::gen::element(no_security, SmimeOptions{}), {{"Waybill-A", value}}));
  const auto headers = receive_message(MimeMessage::parse(message.serialize())).value().headers;
  RC_ASSERT(headers.get("Waybill-A") == value);
}

TEST(ExtraHeaders, AsciiValuesAreNotEncodedAndLineBreaksAreRejected) {
  EXPECT_EQ(pack_payload(order_payload, no_security, {{"Waybill-Operation", "Orders/1.0/New order"}})
                .stored_message.headers,
            (Fields{{"Content-Type", "application/edi-x12"},
                    {"Content-Disposition", "attachment; filename=\"po.edi\""},
                    {"Waybill-Operation", "Orders/1.0/New order"}}));
  const auto pack_with = [](const std::string& type, const Fields& extra_headers) {
    return smime::pack_message({Blob(order_payload), type, "a\r\nX: y"}, extra_headers, no_security, {},
                               test_time, get_blob_store());
  };
  EXPECT_TRUE(is_failure(pack_with("a/b\r\nX: y", {}), Code::mime, "Content-Type"));
  EXPECT_TRUE(is_failure(pack_with("a/b", {{"A", "b\r\nX: y"}}), Code::mime));
  EXPECT_TRUE(is_failure(pack_with("a/b", {{"A: b\r\nX", "y"}}), Code::mime));
  EXPECT_TRUE(is_failure(pack_with("a/b", {{"Content-Transfer-Encoding", "base64"}}), Code::mime));
  EXPECT_TRUE(is_printable(pack_with("a/b", {}).value().stored_message.headers.get("Content-Disposition")));
}

TEST(Retries, SendIdenticalBytesFromStoredMessage) {
  const auto sent = pack_payload(order_payload,
                                 {.signature_padding = SignaturePadding::pss, .encrypt = Cipher::aes256_gcm});
  const auto frame = read_as_string(sent.stored_message.framing);
  EXPECT_FALSE(frame.contains(order_payload));
  const auto build_body_from_frame = [](const std::string& stored) {
    return smime::get_wire_body({{}, Blob(order_payload), Blob(stored)});
  };
  EXPECT_EQ(read_as_string(build_body_from_frame(frame).value()), to_mime_message(sent).body);
  EXPECT_TRUE(is_failure(build_body_from_frame(replace_substrings(frame, "frame 1", "frame 2")),
                         Code::storage, "newer"));
  for (std::size_t size = 0; size < frame.size(); size += 7) {
    ASSERT_TRUE(is_failure(build_body_from_frame(frame.substr(0, size)), Code::storage)) << size;
  }
}

TEST(Retries, AFrameOfVersionOneStaysReadable) {
  const smime::StoredMessage stored_message{
      {},
      Blob("b"),
      Blob("waybill-frame 1\nbefore 2\na\n\nafter 1\nc\nsigned 0\n\nmic-offset 1\n1\n"
           "mic-size 1\n2\nmic-headers 1\n1\n")};
  EXPECT_EQ(read_as_string(smime::get_wire_body(stored_message).value()), "a\nbc");
  EXPECT_TRUE(is_success(
      smime::check_mic(stored_message, compute_test_mic("\nb"), compute_test_mic("\nb", Digest::sha1))));
}

TEST(Compression, IsAcceptedBeforeOrAfterSigning) {
  const auto compressed = make_compressed_message(order_entity).serialize();
  const auto before =
      receive_message(make_encrypted_message(make_signed_message(compressed).serialize()), {});
  ASSERT_EQ(get_payload(before), order_payload);
  EXPECT_EQ(before->mic, compute_test_mic(compressed));
  const auto after =
      receive_message(make_encrypted_message(
                          make_compressed_message(make_signed_message(order_entity).serialize()).serialize()),
                      {});
  ASSERT_EQ(get_payload(after), order_payload);
  EXPECT_EQ(after->mic, compute_test_mic(order_entity));
}

TEST(Compression, CorruptDataIsDecompressionFailure) {
  auto corrupted = make_compressed_message(order_entity);
  corrupted.body.back() ^= 1;
  EXPECT_TRUE(is_failure(receive_message(corrupted), Code::decompress, "damaged"));
  EXPECT_TRUE(is_failure(
      receive_message(make_encrypted_message(make_signed_message(corrupted.serialize()).serialize()), {}),
      Code::decompress));
  corrupted.body.resize(corrupted.body.size() - 9);
  EXPECT_TRUE(is_failure(receive_message(corrupted), Code::decompress, "cut short"));
}

TEST(Compression, LimitsDepthAndUnverifiedExpandedSize) {
  EXPECT_TRUE(
      is_failure(receive_message(make_compressed_message(make_compressed_message(order_entity).serialize())),
                 Code::mime, "once"));
  EXPECT_TRUE(
      is_failure(receive_message(make_encrypted_message(make_encrypted_message(order_entity).serialize())),
                 Code::mime, "once"));
  const auto size = 2 * limits::unverified_expansion_bytes;
  const auto bomb = make_compression_bomb(size);
  EXPECT_TRUE(is_failure(receive_message(bomb), Code::too_large, "compress before signing"));
  EXPECT_EQ(receive_message(make_signed_message(bomb.serialize())).value().document.content.size(), size);
}

TEST(Base64, MayAppearAtAnyLayerAndIsHashedEncoded) {
  const auto inner = encode_body_base64(MimeMessage::parse(order_entity));
  const auto compressed = encode_body_base64(make_compressed_message(inner.serialize())).serialize();
  const auto outer = encode_body_base64(
      make_encrypted_message(encode_body_base64(make_signed_message(compressed)).serialize()));
  const auto received = receive_message(outer, {}, get_acme_keys(), 5);
  ASSERT_EQ(get_payload(received), order_payload);
  EXPECT_EQ(received->mic, compute_test_mic(compressed));
  for (const auto& [message, hashed] :
       {std::pair(inner, inner.body), std::pair(make_encrypted_message(inner.serialize()), inner.serialize()),
        std::pair(make_signed_message(inner.serialize()), inner.serialize())}) {
    EXPECT_EQ(get_payload(receive_message(message)), order_payload);
    EXPECT_EQ(receive_message(message).value().mic, compute_test_mic(hashed));
  }
}

TEST(SecurityRequirements, AreCheckedAgainstReceivedLayers) {
  const auto code = Code::insufficient_security;
  EXPECT_TRUE(is_failure(receive_message(MimeMessage::parse(order_entity), {}), code,
                         "neither signed nor encrypted"));
  EXPECT_TRUE(is_failure(receive_message(make_signed_message(order_entity), {}), code, "not encrypted"));
  EXPECT_TRUE(is_failure(receive_message(make_encrypted_message(order_entity), {}), code, "not signed"));
}

TEST(Headers, ThatAreMalformedOrOversizedAreRejected) {
  EXPECT_TRUE(is_failure(receive_message(make_signed_message("Content-Type: a/b\r\n" + order_payload)),
                         Code::mime, "not a header"));
  const auto long_header = "Content-Type: a/" + std::string(limits::max_mime_header_bytes, 'b') + "\r\n\r\n";
  EXPECT_TRUE(
      is_failure(receive_message(make_signed_message(long_header)), Code::mime, "longer than the limit"));
  EXPECT_EQ(get_payload(receive_message(make_signed_message("\r\n" + order_payload))), order_payload);
}

TEST(SourceFiles, PropagateTheirErrors) {
  struct FailingSource final : Source {
    Result<std::string_view> next() override {
      if (remaining.empty()) return make_transient_error(Code::truncated, "the client hung up");
      return std::exchange(remaining, {});
    }
    std::string_view remaining;
  };
  for (const auto& options :
       {no_security, SmimeOptions{}, SmimeOptions{.compress = Compression::after_signing}}) {
    const auto message = to_mime_message(pack_payload(order_payload, options));
    for (const auto size : {message.body.size() / 2, message.body.size()}) {
      FailingSource body;
      body.remaining = std::string_view(message.body).substr(0, size);
      EXPECT_TRUE(is_failure(smime::unpack_message(message.headers, body, get_acme_keys(), no_requirements,
                                                   Digest::sha256, test_time, get_blob_store()),
                             Code::truncated));
    }
  }
}

}  // namespace
}  // namespace waybill::packaging
