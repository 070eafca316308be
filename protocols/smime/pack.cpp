#include "protocols/smime/pack.hpp"

#include "protocols/cms/compression.hpp"
#include "protocols/cms/digest.hpp"
#include "protocols/mime/base64.hpp"
#include "protocols/mime/encoded_words.hpp"
#include "protocols/mime/limits.hpp"
#include "protocols/smime/layers.hpp"
#include "protocols/smime/message_framing.hpp"

namespace waybill::smime {
namespace {

constexpr const char* transfer_encoding = "Content-Transfer-Encoding";

// RFC 5322's limit, beyond which a relay would fold a line and so break the signature.
Status check_mail_lines(const Fields& headers) {
  constexpr std::size_t max_line_chars = 998;
  for (const auto& [name, value] : headers) {
    if (name.size() + 2 + value.size() > max_line_chars)
      return fail(Code::too_large,
                  "the header " + name + " would be longer than the 998 characters that mail allows");
  }
  return {};
}

Result<Fields> build_innermost_headers(const mime::Document& document, const Fields& labels,
                                       bool is_for_mail) {
  auto headers = WB_TRY(mime::make_content_headers(document));
  if (get_wrapper(mime::get_content_type(headers)) != Wrapper::none) {
    headers.set("Content-Type", std::string(mime::unknown_content_type));
  }
  const bool is_multipart = mime::get_content_type(headers).value.starts_with("multipart/");
  headers.add(transfer_encoding, !is_for_mail ? "binary" : is_multipart ? "7bit" : "base64");
  for (const auto& [name, value] : labels) {
    WB_TRY(mime::check_header(name, value));
    if (mime::is_content_header(name)) return fail(Code::mime, quote(name) + " cannot be a label");
    headers.add(name, mime::encode_words(value));
  }
  if (mime::format_header_block(headers).size() > limits::max_mime_header_bytes) {
    return fail(Code::too_large, "the document's headers are longer than the limit of " +
                                     std::to_string(limits::max_mime_header_bytes) + " bytes");
  }
  if (is_for_mail) WB_TRY(check_mail_lines(headers));
  return headers;
}

// Builds an entity, which each step wraps in another. Its body is the plaintext body of `framing_`.
class EntityBuilder {
 public:
  EntityBuilder(Fields headers, Blob content, bool is_for_mail)
      : headers_(std::move(headers)), content_(std::move(content)), is_for_mail_(is_for_mail) {
    if (headers_.get(transfer_encoding) == "base64") framing_.base64_prefix.emplace();
  }

  // For a plain message, whose headers are the transport's.
  Status compute_content_mic() {
    framing_.mic_range = {.size = get_body_size()};
    return hash_body(Digest::sha256);
  }

  // Computes the MIC of the entity in its current state.
  Status compute_entity_mic(Digest digest) {
    const auto header_bytes = move_headers_into_body();
    framing_.mic_range = {.size = get_body_size(), .header_bytes = header_bytes};
    return hash_body(digest);
  }

  Status sign_entity(const cms::Identity& signer, Digest digest, SignaturePadding padding, Time now) {
    WB_TRY(compute_entity_mic(digest));
    const auto framing = WB_TRY(build_signed_framing(*mic_, format_micalg(digest), signer, padding, now));
    prepend_bytes(framing.prefix);
    framing_.suffix += framing.suffix;
    framing_.is_signed = true;
    headers_ = {{"Content-Type", framing.content_type}};
    return {};
  }

  Status compress_entity(BlobStore& store) {
    move_headers_into_body();
    const auto writer = store.create();
    WB_TRY(cms::deflate_content(*framing_.get_plaintext_body(content_).open(), *writer));
    content_ = WB_TRY(writer->finish());
    framing_.prefix = cms::encode_compressed_data_prefix(content_.size());
    if (is_for_mail_) framing_.base64_prefix = std::exchange(framing_.prefix, {});
    framing_.suffix.clear();
    framing_.is_compressed = framing_.mic_range.is_decompressed = true;
    set_pkcs7_headers("compressed-data", "smime.p7z");
    return {};
  }

  Status encrypt_entity(const cms::Certificate& recipient, Cipher cipher, KeyTransport transport) {
    move_headers_into_body();
    framing_.encryption_params =
        WB_TRY(cms::generate_encryption_params(recipient, cipher, transport, get_body_size()));
    framing_.is_envelope_base64 = is_for_mail_;
    set_pkcs7_headers(cms::is_gcm(cipher) ? "authEnveloped-data" : "enveloped-data", "smime.p7m");
    return {};
  }

  PackResult finish() {
    // HTTP does not use this header (RFC 4130, 5.2.1), and some servers reject it.
    if (!is_for_mail_) headers_.erase(transfer_encoding);
    return {{std::move(headers_), std::move(content_), Blob(framing_.serialize())}, std::move(*mic_)};
  }

 private:
  std::uint64_t get_body_size() const { return framing_.get_plaintext_body(content_).size; }

  void set_pkcs7_headers(std::string_view smime_type, std::string_view file_name) {
    headers_ = make_pkcs7_headers(smime_type, file_name);
    if (is_for_mail_) headers_.set(transfer_encoding, "base64");
  }

  Status hash_body(Digest digest) {
    auto bytes = WB_TRY(cms::compute_digest(digest, *framing_.get_plaintext_body(content_).open()));
    mic_ = Mic{digest, std::move(bytes)};
    return {};
  }

  void prepend_bytes(const std::string& bytes) {
    framing_.prefix.insert(0, bytes);
    if (!framing_.mic_range.is_decompressed) framing_.mic_range.offset += bytes.size();
  }

  // Moves the headers into the body, unless they are there already, and returns their size.
  std::size_t move_headers_into_body() {
    if (headers_.empty()) return 0;
    const auto header_text = mime::format_header_block(std::exchange(headers_, {}));
    prepend_bytes(header_text);
    return header_text.size();
  }

  Fields headers_;
  Blob content_;
  bool is_for_mail_;
  MessageFraming framing_;
  std::optional<Mic> mic_;
};

}  // namespace

Result<PackResult> pack_message(const mime::Document& document, const Fields& labels,
                                const SmimeOptions& options, const PackingKeys& keys, Time now,
                                BlobStore& store) {
  if (options.sign && !keys.signer) return fail(Code::sign, "there is no key to sign with");
  if (options.encrypt && !keys.recipient) return fail(Code::encrypt, "there is no certificate to encrypt to");
  auto headers = WB_TRY(build_innermost_headers(document, labels, options.base64));
  EntityBuilder builder(std::move(headers), document.content, options.base64);
  if (!options.sign) {
    const bool is_plain = !options.encrypt && options.compress == Compression::none;
    WB_TRY(is_plain ? builder.compute_content_mic() : builder.compute_entity_mic(Digest::sha256));
  }
  if (options.compress == Compression::before_signing) WB_TRY(builder.compress_entity(store));
  if (options.sign) WB_TRY(builder.sign_entity(*keys.signer, *options.sign, options.signature_padding, now));
  if (options.compress == Compression::after_signing) WB_TRY(builder.compress_entity(store));
  if (options.encrypt)
    WB_TRY(builder.encrypt_entity(*keys.recipient, *options.encrypt, options.key_transport));
  return builder.finish();
}

Result<Stream> get_wire_body(const StoredMessage& stored_message) {
  const auto framing = WB_TRY(MessageFraming::deserialize(stored_message.framing));
  auto body = framing.get_plaintext_body(stored_message.content);
  if (!framing.encryption_params) return body;
  auto envelope = cms::encrypt_envelope(*framing.encryption_params, body);
  return framing.is_envelope_base64 ? mime::to_base64_lines(std::move(envelope)) : envelope;
}

}  // namespace waybill::smime
