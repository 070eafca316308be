#include <openssl/cms.h>

#include "protocols/cms/compression.hpp"
#include "protocols/cms/digest.hpp"
#include "protocols/cms/envelope.hpp"
#include "protocols/smime/layers.hpp"
#include "protocols/smime/pack.hpp"
#include "tests/fuzz/targets/support.hpp"

// The input is an S/MIME entity. No mutation survives decryption or signature verification, so the first byte
// can select a valid layer to wrap the entity in.
namespace waybill::fuzz {
namespace {

enum Layer : unsigned { no_layer, cbc_layer, gcm_layer, zlib_layer, signature_layer, layer_count };
constexpr unsigned signature_required_flag = 0x80;

const std::string sample_order = "ST*850*0001~\r\nSE*2*0001~";
const std::string order_entity = "Content-Type: application/edi-x12\r\n\r\n" + sample_order;
const std::string pkcs7_header = "Content-Type: application/pkcs7-mime\r\n\r\n";

std::string wrap_in_layer(unsigned layer, std::string_view entity) {
  if (layer == no_layer) return std::string(entity);
  if (layer == zlib_layer) {
    ViewSource source(entity);
    StringSink zlib;
    cms::deflate_content(source, zlib).value();
    return pkcs7_header + cms::encode_compressed_data_prefix(zlib.text.size()) + zlib.text;
  }
  if (layer == signature_layer) {
    const smime::Mic mic{Digest::sha256, cms::compute_digest(Digest::sha256, entity)};
    const auto framing =
        smime::build_signed_framing(mic, "sha-256", get_identity(), SignaturePadding::pkcs1, fixed_time)
            .value();
    return "Content-Type: " + framing.content_type + "\r\n\r\n" + framing.prefix + std::string(entity) +
           framing.suffix;
  }
  const auto cipher = layer == cbc_layer ? Cipher::aes128_cbc : Cipher::aes128_gcm;
  const auto encryption_params =
      cms::generate_encryption_params(get_identity().certificate, cipher, KeyTransport::pkcs1, entity.size())
          .value();
  return pkcs7_header +
         read_all(*cms::encrypt_envelope(encryption_params, Stream::of(std::string(entity))).open(), SIZE_MAX)
             .value();
}

std::string format_unpack_result(const Result<smime::UnpackedMessage>& unpacked) {
  // Which of two errors is detected first may depend on the chunk size.
  if (!unpacked) {
    check_rejection(unpacked.error());
    return "refused";
  }
  return unpacked->mic.to_header_value() + mime::format_header_block(unpacked->headers) +
         read_blob(unpacked->document.content);
}

bool run_cms(std::string_view input) {
  const auto selector = consume_selector_byte(input);
  const auto layer = selector % signature_required_flag % layer_count;
  const SecurityRequirements requirements{selector >= signature_required_flag, false};
  const auto entity = wrap_in_layer(layer, input);
  const auto unpacked = unpack_entity(entity, requirements, SIZE_MAX);
  require_equal(format_unpack_result(unpacked),
                format_unpack_result(unpack_entity(entity, requirements, get_chunk_size(input))),
                "chunks make no difference");
  if (!unpacked) return false;
  require(unpacked->verified_signature || !requirements.signature, "a required signature is there");
  if (unpacked->verified_signature && layer == signature_layer) {
    require_equal(read_blob(unpacked->verified_signature->signed_part), input,
                  "the proof is what was signed");
  } else if (unpacked->verified_signature) {
    require_equal(read_blob(unpacked->document.content), sample_order, "only what was signed verifies");
  }
  return true;
}

std::string make_packaged_order(const SmimeOptions& smime_options) {
  const auto packaged =
      smime::pack_message({Blob(sample_order), "application/edi-x12", "po.edi"}, {}, smime_options,
                          {get_identity(), get_identity().certificate}, fixed_time, get_blob_store());
  const auto body = smime::get_wire_body(packaged.value().stored_message).value();
  return mime::format_header_block(packaged->stored_message.headers) +
         read_all(*body.open(), SIZE_MAX).value();
}

// Encodings that Waybill never writes: indefinite lengths, and a signature with encapsulated content.
std::string make_streamed_order(bool should_sign) {
  constexpr int flags = CMS_BINARY | CMS_STREAM | CMS_NOCERTS | CMS_NOSMIMECAP;
  using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;
  const Bio in(BIO_new_mem_buf(order_entity.data(), static_cast<int>(order_entity.size())), BIO_free);
  const Bio out(BIO_new(BIO_s_mem()), BIO_free);
  auto* certificate = get_identity().certificate.get_native_handle();
  const std::unique_ptr<CMS_ContentInfo, decltype(&CMS_ContentInfo_free)> message(
      should_sign ? CMS_sign(certificate, get_identity().key.get(), nullptr, nullptr, flags)
                  : CMS_encrypt(nullptr, nullptr, EVP_aes_256_cbc(), flags),
      CMS_ContentInfo_free);
  if (!should_sign) CMS_add1_recipient_cert(message.get(), certificate, CMS_USE_KEYID);
  i2d_CMS_bio_stream(out.get(), message.get(), in.get(), flags);
  char* bytes = nullptr;
  const auto size = BIO_get_mem_data(out.get(), &bytes);
  return pkcs7_header + std::string(bytes, size);
}

std::vector<std::string> make_cms_seeds() {
  constexpr auto none = std::nullopt;
  std::vector<std::string> seeds;
  for (const auto& entity :
       {make_packaged_order({.encrypt = none}),
        make_packaged_order({.signature_padding = SignaturePadding::pss, .encrypt = none, .base64 = true}),
        make_packaged_order({.encrypt = none, .compress = Compression::before_signing}),
        make_packaged_order({.sign = none, .encrypt = none, .compress = Compression::before_signing}),
        make_packaged_order({.sign = none, .encrypt = Cipher::des3_cbc}),
        make_packaged_order(
            {.sign = none, .encrypt = Cipher::aes256_gcm, .key_transport = KeyTransport::oaep}),
        make_streamed_order(true), make_streamed_order(false)})
    seeds.push_back(char{no_layer} + entity);
  for (const unsigned layer : {cbc_layer, gcm_layer, zlib_layer, signature_layer})
    seeds.push_back(static_cast<char>(layer) + order_entity);
  seeds.push_back(static_cast<char>(signature_required_flag + cbc_layer) +
                  make_packaged_order({.encrypt = none}));
  seeds.push_back(static_cast<char>(signature_required_flag + no_layer) + make_packaged_order({}));
  return seeds;
}

}  // namespace

Target make_cms_target() { return {run_cms, make_cms_seeds}; }

}  // namespace waybill::fuzz
