#include "protocols/smime/unpack.hpp"

#include <algorithm>
#include <deque>
#include <ranges>

#include "protocols/cms/ber_reader.hpp"
#include "protocols/cms/cek_replay_guard.hpp"
#include "protocols/cms/compression.hpp"
#include "protocols/cms/digest.hpp"
#include "protocols/mime/encoded_words.hpp"
#include "protocols/mime/transfer_encoding.hpp"
#include "protocols/smime/layers.hpp"
#include "protocols/smime/signed_part.hpp"

namespace waybill::smime {
namespace {

// A document's own first line may look like a header, as EDIFACT's does, but not like a Content-* header.
bool has_content_header(const mime::HeaderBlock& header_block) {
  return std::ranges::any_of(header_block.fields,
                             [](const auto& field) { return mime::is_content_header(field.first); });
}

Fields decode_headers(const Fields& headers) {
  Fields decoded;
  for (const auto& [name, value] : headers) {
    const auto line = mime::unfold_header(value);
    decoded.add(name, escape_unprintable(mime::is_content_header(name) ? line : mime::decode_words(line)));
  }
  return decoded;
}

std::unexpected<Error> make_repeated_layer_error(std::string_view layer_name) {
  return fail(Code::mime, "the message is " + std::string(layer_name) + " more than once, which is refused");
}

// Unwraps one layer at a time. Each is a source on top of the previous one, up to a signature: the signed
// part is stored, and the layers within it are read from the stored blob.
class Unpacker {
 public:
  Unpacker(Source& body, const UnpackingKeys& keys, SecurityRequirements requirements, Time now,
           BlobStore& store)
      : keys_(keys), requirements_(requirements), now_(now), store_(store) {
    layers_.emplace_back(body);
  }

  Result<UnpackedMessage> unpack(const Fields& headers, Digest mic_digest) {
    header_block_.fields = headers;
    auto status = unwrap_all_layers();
    if (status) status = extract_document(mic_digest);
    if (!status) return std::unexpected(find_root_cause(status.error()));
    return std::move(result_);
  }

 private:
  mime::Reader& get_top_layer() { return layers_.back(); }

  Status unwrap_all_layers() {
    while (true) {
      const auto type = mime::get_content_type(header_block_.fields);
      const auto wrapper = get_wrapper(type);
      if (wrapper == Wrapper::none) return {};
      if (auto name = mime::get_file_name(header_block_.fields);
          !name.empty() && !to_lowercase(name).starts_with("smime.p7")) {
        outer_file_name_ = std::move(name);
      }
      WB_TRY(enter_body());
      is_at_signed_part_ = false;
      WB_TRY(wrapper == Wrapper::multipart_signed ? unwrap_signature(&type) : unwrap_pkcs7());
      WB_TRY(read_header_block());
    }
  }

  Status enter_body() {
    get_top_layer().skip(header_block_.size);
    if (!mime::is_encoded(header_block_.fields)) return {};
    auto decoded = WB_TRY(mime::decode_body(header_block_.fields, get_top_layer()));
    layers_.emplace_back(std::move(decoded));
    return {};
  }

  // The smime-type parameter is often absent or wrong.
  Status unwrap_pkcs7() {
    const auto kind = WB_TRY(cms::peek_content_kind(get_top_layer()));
    if (kind == cms::ContentKind::enveloped) return unwrap_encryption();
    if (kind == cms::ContentKind::compressed) return unwrap_compression();
    if (kind == cms::ContentKind::signed_data) return unwrap_signature(nullptr);
    const auto declared_type =
        to_lowercase(mime::get_content_type(header_block_.fields).parameters.get("smime-type"));
    return fail(
        declared_type == "compressed-data" ? Code::decompress
        : declared_type == "signed-data"   ? Code::signature
                                           : Code::decrypt,
        "the application/pkcs7-mime content is not encrypted, compressed or signed CMS data; if it is "
        "base64, its Content-Transfer-Encoding must say so");
  }

  Status unwrap_encryption() {
    if (result_.decryption) return make_repeated_layer_error("encrypted");
    auto envelope = WB_TRY(cms::decrypt_envelope(get_top_layer(), keys_.identities));
    if (keys_.replay_guard != nullptr && !requirements_.signature)
      keys_.replay_guard->guard_envelope(envelope);
    result_.decryption =
        DecryptionInfo{std::move(envelope.recipient), envelope.cipher, envelope.content->get_key_digest()};
    plaintext_source_ = envelope.content.get();
    layers_.emplace_back(std::move(envelope.content));
    return {};
  }

  // Allowed once outside the signature and once within it, so that an unauthenticated sender cannot multiply
  // expansion ratios.
  Status unwrap_compression() {
    if (std::exchange(is_decompressing_, true)) return make_repeated_layer_error("compressed");
    const auto sender_trust =
        result_.verified_signature ? cms::SenderTrust::verified : cms::SenderTrust::unknown;
    auto decompressed = WB_TRY(cms::open_compressed(get_top_layer(), sender_trust));
    layers_.emplace_back(std::move(decompressed));
    result_.is_compressed = true;
    return {};
  }

  // `multipart` is null where the signed data holds its own content.
  Status unwrap_signature(const mime::ParameterizedValue* multipart) {
    if (result_.verified_signature) return make_repeated_layer_error("signed");
    auto part = WB_TRY(multipart ? read_multipart_signed(get_top_layer(), *multipart, store_)
                                 : read_signed_data(get_top_layer(), store_));
    WB_TRY(drain_layers());
    // From here only the signature determines the result, and the padding is never checked.
    plaintext_source_ = nullptr;
    auto verified = WB_TRY(verify_part(std::move(part), keys_, now_));
    result_.mic = std::move(verified.mic);
    result_.verified_signature = std::move(verified.signature);
    has_signed_attributes_ = verified.has_attributes;
    layers_.emplace_back(result_.verified_signature->signed_part.open());
    is_at_signed_part_ = true;
    is_decompressing_ = false;
    return {};
  }

  Status read_header_block() {
    header_block_ = WB_TRY(mime::peek_header_block(get_top_layer()));
    if (is_padding_secret() && !cms::is_gcm(result_.decryption->cipher) && !is_decompressing_) {
      const bool has_type = mime::get_content_type(header_block_.fields).value.contains('/');
      if (!is_well_formed(header_block_) || !has_type) return cms::make_decryption_error();
    }
    if (has_content_header(header_block_)) return header_block_.check_complete();
    if (is_at_signed_part_ && header_block_.fields.empty() &&
        header_block_.terminator == mime::HeaderBlock::Terminator::blank_line)
      return {};
    // The signed attributes of any other signature would pass for such content.
    if (is_at_signed_part_ && !has_signed_attributes_) {
      return fail(Code::mime, "the signed part has no MIME headers, and its signature has no attributes");
    }
    header_block_ = {};
    return {};
  }

  Status check_requirements() const {
    const bool lacks_signature = requirements_.signature && !result_.verified_signature;
    const bool lacks_encryption = requirements_.encryption && !result_.decryption;
    if (!lacks_signature && !lacks_encryption) return {};
    const std::string missing_protection = !lacks_encryption ? "not signed"
                                           : lacks_signature ? "neither signed nor encrypted"
                                                             : "not encrypted";
    return fail(Code::insufficient_security, "the message is " + missing_protection +
                                                 ", which the agreement with " + keys_.partner_name +
                                                 " requires");
  }

  Status extract_document(Digest mic_digest) {
    WB_TRY(check_requirements());
    auto entity = WB_TRY(store_entity(mic_digest));
    WB_TRY(drain_layers());
    if (plaintext_source_ && !plaintext_source_->has_valid_padding()) return cms::make_decryption_error();
    auto content = entity.slice(header_block_.size, entity.size() - header_block_.size);
    if (mime::is_encoded(header_block_.fields)) {
      mime::Reader encoded(content.open());
      const auto decoded = WB_TRY(mime::decode_body(header_block_.fields, encoded));
      content = WB_TRY(store_.write_blob(*decoded));
    }
    result_.document = mime::make_document(header_block_.fields, std::move(content));
    if (result_.document.file_name.empty()) result_.document.file_name = outer_file_name_;
    result_.headers = decode_headers(header_block_.fields);
    return {};
  }

  // The innermost entity, with its headers unless they are the transport's.
  Result<Blob> store_entity(Digest mic_digest) {
    if (is_at_signed_part_) {
      layers_.pop_back();
      return result_.verified_signature->signed_part;
    }
    if (result_.verified_signature) return store_.write_blob(get_top_layer());
    HashingWriter writer(store_, mic_digest);
    WB_TRY(copy(get_top_layer(), writer));
    auto hashed = WB_TRY(writer.finish());
    result_.mic = std::move(hashed.mic);
    return std::move(hashed.blob);
  }

  // Reads every layer to its end, where tags and checksums are verified. Returns the outermost error, which
  // is the cause of any inner one.
  Status drain_layers() {
    Status status;
    for (auto& layer : std::views::reverse(layers_)) {
      if (auto drained = mime::drain_source(layer); !drained)
        status = std::unexpected(std::move(drained).error());
    }
    return status;
  }

  // An attacker can replay a captured envelope with altered final blocks, and use the acceptance of their
  // padding as an oracle. When a signature is required, the padding therefore never affects the result.
  bool is_padding_secret() const {
    return plaintext_source_ && requirements_.signature && !result_.verified_signature;
  }

  // An error within an envelope may be only a consequence of an error in the envelope itself.
  Error find_root_cause(const Error& error) {
    if (!plaintext_source_ || error.code == Code::storage || error.code == Code::too_large) return error;
    if (const auto drained = drain_layers(); !drained) return drained.error();
    if (!is_padding_secret() && !plaintext_source_->has_valid_padding())
      return cms::make_decryption_error().error();
    return error;
  }

  const UnpackingKeys& keys_;
  SecurityRequirements requirements_;
  Time now_;
  BlobStore& store_;
  std::deque<mime::Reader> layers_;
  // Of the entity at which the top layer is positioned.
  mime::HeaderBlock header_block_;
  std::string outer_file_name_;
  // The layer that decrypts, until a signature within it has been read.
  const cms::PlaintextSource* plaintext_source_ = nullptr;
  bool is_decompressing_ = false;
  bool is_at_signed_part_ = false;
  bool has_signed_attributes_ = false;
  UnpackedMessage result_;
};

}  // namespace

Result<UnpackedMessage> unpack_message(const Fields& headers, Source& body, const UnpackingKeys& keys,
                                       SecurityRequirements requirements, Digest mic_digest, Time now,
                                       BlobStore& store) {
  return Unpacker(body, keys, requirements, now, store).unpack(headers, mic_digest);
}

std::string compute_replay_key(const UnpackedMessage& message) {
  if (!message.decryption) return "";
  const auto& content_digest =
      message.verified_signature ? message.verified_signature->signed_digest : message.mic.bytes;
  return to_hex(cms::compute_digest(Digest::sha256, message.decryption->key_digest + content_digest));
}

}  // namespace waybill::smime
