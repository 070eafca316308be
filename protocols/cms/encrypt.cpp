#include <bit>

#include "protocols/cms/envelope.hpp"
#include "protocols/cms/key_transport.hpp"
#include "protocols/cms/limits.hpp"

namespace waybill::cms {
namespace {

std::size_t compute_padding_bytes(Cipher cipher, std::uint64_t content_bytes) {
  const std::size_t block_bytes = EVP_CIPHER_get_block_size(get_evp_algorithm(cipher));
  return is_gcm(cipher) ? 0 : block_bytes - content_bytes % block_bytes;
}

// The size of the OCTET STRING that contains the GCM tag.
std::size_t compute_trailer_bytes(Cipher cipher) { return is_gcm(cipher) ? 2 + gcm_tag_bytes : 0; }

class EncryptingSource final : public Source {
 public:
  EncryptingSource(ContentEncryptionParams params, const Stream& content)
      : params_(std::move(params)), size_(content.size), content_(content.open()) {}

  Result<std::string_view> next() override {
    if (has_ended_) return std::string_view();
    std::size_t used_bytes = 0;
    if (!context_) {
      context_ = WB_TRY(create_cipher_context(params_.cipher, params_.key, params_.iv, Direction::encrypt));
      buffer_ = params_.der_prefix;
      used_bytes = buffer_.size();
    }
    while (used_bytes < limits::chunk_bytes / 2) {
      const auto bytes = WB_TRY(content_.peek(1)).substr(0, limits::chunk_bytes);
      if (bytes.empty()) return finish(used_bytes);
      content_.skip(bytes.size());
      used_bytes = update_cipher(*context_, bytes, buffer_, used_bytes);
    }
    return std::string_view(buffer_.data(), used_bytes);
  }

 private:
  Result<std::string_view> finish(std::size_t used_bytes) {
    if (content_.get_position() != size_)
      return fail(Code::storage, "the stored content has changed its size");
    const auto padding = compute_padding_bytes(params_.cipher, size_);
    buffer_.resize(
        update_cipher(*context_, std::string(padding, static_cast<char>(padding)), buffer_, used_bytes));
    if (is_gcm(params_.cipher)) {
      const auto mac = WB_TRY(finish_gcm(*context_));
      buffer_ += encode_der(tag::octets, mac);
    }
    has_ended_ = true;
    return buffer_;
  }

  ContentEncryptionParams params_;
  std::uint64_t size_;
  mime::Reader content_;
  OpensslPtr<EVP_CIPHER_CTX> context_;
  std::string buffer_;
  bool has_ended_ = false;
};

Result<std::string> generate_content_key(Cipher cipher) {
  auto key = WB_TRY(generate_random_bytes(EVP_CIPHER_get_key_length(get_evp_algorithm(cipher))));
  if (cipher != Cipher::des3_cbc) return key;
  // RFC 3370 requires odd parity.
  for (char& byte : key)
    byte = static_cast<char>(byte ^ (~std::popcount(static_cast<unsigned char>(byte)) & 1));
  return key;
}

}  // namespace

Result<ContentEncryptionParams> generate_encryption_params(const Certificate& recipient, Cipher cipher,
                                                           KeyTransport transport,
                                                           std::uint64_t content_bytes) {
  if (!get_evp_algorithm(cipher))
    return fail(Code::encrypt, "this OpenSSL lacks " + std::string(to_string(cipher)));
  ContentEncryptionParams params{cipher};
  params.key = WB_TRY(generate_content_key(cipher));
  params.iv = WB_TRY(generate_random_bytes(EVP_CIPHER_get_iv_length(get_evp_algorithm(cipher))));
  const auto recipient_info = WB_TRY(wrap_key(recipient, transport, params.key));

  auto parameters = encode_der(tag::octets, params.iv);
  if (is_gcm(cipher))
    parameters = encode_der(tag::sequence, parameters + encode_small_integer(gcm_tag_bytes));
  const auto encrypted_bytes = content_bytes + compute_padding_bytes(cipher, content_bytes);
  const auto content = encode_der(tag::sequence,
                                  encode_oid(NID_pkcs7_data) + encode_algorithm(get_nid(cipher), parameters) +
                                      encode_der(tag::make_primitive_context_tag(0), "", encrypted_bytes),
                                  encrypted_bytes);
  params.der_prefix =
      encode_content_info(is_gcm(cipher) ? NID_id_smime_ct_authEnvelopedData : NID_pkcs7_enveloped,
                          encode_small_integer(0) + encode_der(tag::set, recipient_info) + content,
                          encrypted_bytes + compute_trailer_bytes(cipher));
  return params;
}

Stream encrypt_envelope(const ContentEncryptionParams& params, const Stream& content) {
  return {params.der_prefix.size() + content.size + compute_padding_bytes(params.cipher, content.size) +
              compute_trailer_bytes(params.cipher),
          [params, content] { return std::make_unique<EncryptingSource>(params, content); }};
}

}  // namespace waybill::cms
