#include "tests/unit/smime/fixture.hpp"

#include <random>

#include "protocols/cms/compression.hpp"
#include "protocols/cms/digest.hpp"
#include "protocols/mime/base64.hpp"
#include "protocols/mime/headers.hpp"
#include "tests/unit/support/memory_store.hpp"

namespace waybill::packaging {

const cms::Identity& get_acme_identity() {
  static const auto identity = make_identity("acme", 0xAC);
  return identity;
}

const cms::Identity& get_globex_identity() {
  static const auto identity = make_identity("globex", 0x1F);
  return identity;
}

const cms::Identity& get_untrusted_identity() {
  static const auto identity = make_identity("stranger", 0x66);
  return identity;
}

const cms::Identity& get_ec_identity() {
  static const auto identity = make_identity("globex-ec", 0xEC, KeyKind::elliptic);
  return identity;
}

smime::UnpackingKeys get_acme_keys() {
  const auto until = get_globex_identity().certificate.get_not_after();
  return {{get_acme_identity()},
          {{get_ec_identity().certificate, until}, {get_globex_identity().certificate, until}},
          "globex"};
}

BlobStore& get_blob_store() {
  static MemoryStore memory;
  return memory;
}

std::string read_as_string(const Blob& blob) { return read_as_string(blob.to_stream()); }
std::string read_as_string(const Stream& stream) { return read_all(*stream.open(), SIZE_MAX).value(); }

std::string make_random_bytes(std::size_t size, unsigned seed) {
  std::minstd_rand generator(seed);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(generator() >> 8);
  return bytes;
}

std::string replace_substrings(std::string text, std::string_view from, std::string_view to) {
  for (auto offset = text.find(from); offset != std::string::npos;
       offset = text.find(from, offset + to.size())) {
    text.replace(offset, from.size(), to);
  }
  return text;
}

MimeMessage MimeMessage::parse(std::string_view entity) {
  auto header_block = mime::parse_header_block(entity);
  return {std::move(header_block.fields), std::string(entity.substr(header_block.size))};
}

std::string MimeMessage::serialize() const { return mime::format_header_block(headers) + body; }

MimeMessage make_multipart_signed(const std::string& part, const std::string& signature,
                                  const std::string& micalg) {
  return {{{"Content-Type",
            R"(multipart/signed; protocol="application/pkcs7-signature"; boundary="=B"; micalg=)" + micalg}},
          "--=B\r\n" + part +
              "\r\n--=B\r\nContent-Type: application/pkcs7-signature\r\nContent-Transfer-Encoding: "
              "base64\r\n\r\n" +
              mime::to_base64_lines(signature) + "--=B--\r\n"};
}

MimeMessage make_signed_message(const std::string& part, const OpensslSignOptions& options) {
  return make_multipart_signed(part, openssl_sign(get_globex_identity(), part, options));
}

MimeMessage make_pkcs7_message(std::string der) {
  return {{{"Content-Type", "application/pkcs7-mime"}}, std::move(der)};
}

MimeMessage make_encrypted_message(const std::string& entity, const OpensslEncryptOptions& options) {
  return make_pkcs7_message(openssl_encrypt({get_acme_identity().certificate}, entity, options));
}

MimeMessage make_compressed_message(const std::string& entity) {
  ViewSource source(entity);
  StringSink zlib;
  cms::deflate_content(source, zlib).value();
  return make_pkcs7_message(cms::encode_compressed_data_prefix(zlib.text.size()) + zlib.text);
}

smime::PackResult pack_payload(const std::string& payload, const SmimeOptions& options,
                               const Fields& extra_headers) {
  return smime::pack_message({Blob(payload), "application/edi-x12", "po.edi"}, extra_headers, options,
                             {get_globex_identity(), get_acme_identity().certificate}, test_time,
                             get_blob_store())
      .value();
}

MimeMessage to_mime_message(const smime::PackResult& sent) {
  const auto body = smime::get_wire_body(sent.stored_message).value();
  MimeMessage message{sent.stored_message.headers, read_as_string(body)};
  EXPECT_EQ(message.body.size(), body.size);
  return message;
}

Result<smime::UnpackedMessage> receive_message(const MimeMessage& message, SecurityRequirements requirements,
                                               const smime::UnpackingKeys& keys, std::size_t chunk_bytes) {
  ChunkedSource body(message.body, chunk_bytes);
  return smime::unpack_message(message.headers, body, keys, requirements, Digest::sha256, test_time,
                               get_blob_store());
}

std::string get_payload(const Result<smime::UnpackedMessage>& received) {
  return received ? read_as_string(received->document.content) : "failed: " + received.error().message;
}

smime::Mic compute_test_mic(std::string_view bytes, Digest digest) {
  return {digest, cms::compute_digest(digest, bytes)};
}

}  // namespace waybill::packaging
