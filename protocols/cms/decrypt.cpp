#include "protocols/cms/ber_reader.hpp"
#include "protocols/cms/digest.hpp"
#include "protocols/cms/envelope.hpp"
#include "protocols/cms/key_transport.hpp"
#include "protocols/cms/limits.hpp"

namespace waybill::cms {
namespace {

// Returns the padding length of the last block, or 0 if the padding is invalid. Constant-time.
std::size_t get_padding_length(std::string_view block) {
  const std::size_t count = static_cast<unsigned char>(block.back());
  std::size_t mismatch_bits = static_cast<std::size_t>(count > block.size());
  for (std::size_t i = 0; i < block.size(); ++i) {
    const std::size_t byte = static_cast<unsigned char>(block[block.size() - 1 - i]);
    mismatch_bits |= static_cast<std::size_t>(i < count) * (byte ^ count);
  }
  return count * static_cast<std::size_t>(mismatch_bits == 0);
}

class DecryptingSource final : public PlaintextSource {
 public:
  explicit DecryptingSource(mime::Reader& envelope) : ber_(envelope, Code::decrypt, "encrypted data") {}

  // Reads up to the ciphertext, and returns the recipient's certificate.
  Result<Certificate> read_envelope_header(bool has_separate_tag, const std::vector<Identity>& identities) {
    has_separate_tag_ = has_separate_tag;
    WB_TRY(ber_.enter_content_info());
    WB_TRY(ber_.read_optional_element(tag::make_context_tag(0)));
    const auto recipients = WB_TRY(ber_.read_element(tag::set));
    WB_TRY(ber_.enter_element(tag::sequence));
    WB_TRY(ber_.read_element(tag::oid));
    const auto algorithm = WB_TRY(ber_.read_element(tag::sequence));
    iv_ = WB_TRY(read_algorithm(AlgorithmIdentifier(Element(algorithm))));
    WB_TRY(ber_.open_octets(tag::make_primitive_context_tag(0)));

    auto key = WB_TRY(
        unwrap_key(Element(recipients), identities, EVP_CIPHER_get_key_length(get_evp_algorithm(cipher_))));
    is_key_valid_ = key.is_valid;
    key_ = std::move(key.key);
    context_ = WB_TRY(create_cipher_context(cipher_, key_, iv_, Direction::decrypt));
    return std::move(key.recipient);
  }

  Result<std::string_view> next() override {
    std::size_t used_bytes = 0;
    while (!has_ended_ && used_bytes < limits::chunk_bytes / 2) {
      const auto bytes = WB_TRY(ciphertext_.peek(withheld_bytes_ + 1));
      if (bytes.size() <= withheld_bytes_) {
        used_bytes = WB_TRY(finish(std::string(bytes), used_bytes));
        break;
      }
      const auto chunk = bytes.substr(0, std::min(bytes.size() - withheld_bytes_, limits::chunk_bytes));
      used_bytes = update_cipher(*context_, chunk, buffer_, used_bytes);
      ciphertext_.skip(chunk.size());
    }
    return std::string_view(buffer_.data(), used_bytes);
  }

  bool has_valid_padding() const override { return is_padding_valid_; }
  std::string get_key_digest() const override { return compute_digest(Digest::sha256, key_); }
  const std::string& get_iv() const override { return iv_; }
  Cipher get_cipher() const { return cipher_; }

 private:
  // Returns the IV.
  Result<std::string> read_algorithm(AlgorithmIdentifier algorithm) {
    cipher_ = WB_TRY(parse_cipher_oid(algorithm.oid));
    if (!get_evp_algorithm(cipher_))
      return fail(Code::decrypt, "this OpenSSL lacks " + std::string(to_string(cipher_)));
    if (!is_gcm(cipher_)) {
      if (has_separate_tag_) return ber_.make_malformed_error();
      withheld_bytes_ = EVP_CIPHER_get_block_size(get_evp_algorithm(cipher_));
      return algorithm.parameters.get_octets();
    }
    const auto nonce = algorithm.parameters.pop_child(tag::octets);
    const auto tag_size = algorithm.parameters.pop_child(tag::integer).get_content();
    // BouncyCastle also puts GCM into plain EnvelopedData, where the tag ends the ciphertext.
    constexpr std::size_t default_tag_bytes = 12;
    if (!has_separate_tag_)
      withheld_bytes_ = tag_size.empty() ? default_tag_bytes : static_cast<unsigned char>(tag_size[0]);
    return nonce.get_octets();
  }

  // Reads the remainder of the envelope, and returns the authentication tag if it has one.
  Result<std::string> read_trailer() {
    WB_TRY(ber_.leave_element());
    const auto attributes = WB_TRY(ber_.read_optional_element(tag::make_context_tag(1)));
    std::string mac;
    if (has_separate_tag_) {
      // They follow the content, and GCM needs them before it.
      if (!attributes.empty()) {
        return fail(Code::decrypt,
                    "the envelope has authenticated attributes; the sender should leave them out");
      }
      mac = WB_TRY(ber_.read_element(tag::octets));
      WB_TRY(ber_.read_optional_element(tag::make_context_tag(2)));
    }
    WB_TRY(ber_.leave_all_elements());
    return Element(mac).get_octets();
  }

  Result<std::size_t> finish(const std::string& withheld, std::size_t used_bytes) {
    if (withheld.size() != withheld_bytes_) return ber_.make_malformed_error();
    const auto mac = WB_TRY(read_trailer());
    bool is_intact = is_key_valid_;
    if (is_gcm(cipher_)) {
      is_intact &= verify_gcm_tag(*context_, has_separate_tag_ ? mac : withheld);
    } else {
      if (ciphertext_.get_position() % withheld_bytes_ != 0) return ber_.make_malformed_error();
      used_bytes = update_cipher(*context_, withheld, buffer_, used_bytes);
      const auto padding =
          get_padding_length(std::string_view(buffer_).substr(used_bytes - withheld_bytes_, withheld_bytes_));
      is_padding_valid_ = padding != 0;
      used_bytes -= padding;
    }
    if (!is_intact) return make_decryption_error();
    has_ended_ = true;
    return used_bytes;
  }

  BerReader ber_;
  mime::Reader ciphertext_{ber_};
  Cipher cipher_ = Cipher::aes256_cbc;
  std::string key_;
  std::string iv_;
  bool has_separate_tag_ = false;
  // Withheld until the end of the input: the last CBC block, or a tag within the ciphertext.
  std::size_t withheld_bytes_ = 0;
  OpensslPtr<EVP_CIPHER_CTX> context_;
  std::string buffer_;
  bool is_key_valid_ = false;
  bool is_padding_valid_ = true;
  bool has_ended_ = false;
};

}  // namespace

Result<DecryptedEnvelope> decrypt_envelope(mime::Reader& envelope, const std::vector<Identity>& identities) {
  const int type = WB_TRY(peek_content_type(envelope));
  auto content = std::make_unique<DecryptingSource>(envelope);
  auto recipient =
      WB_TRY(content->read_envelope_header(type == NID_id_smime_ct_authEnvelopedData, identities));
  const auto cipher = content->get_cipher();
  return DecryptedEnvelope{std::move(content), std::move(recipient), cipher};
}

std::unexpected<Error> make_decryption_error() {
  return fail(Code::decrypt,
              "the message names our certificate, but does not decrypt to intact MIME content: it was "
              "damaged, or encrypted to another key, or has neither MIME headers nor a signature");
}

}  // namespace waybill::cms
