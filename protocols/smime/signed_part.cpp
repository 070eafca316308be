#include "protocols/smime/signed_part.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "protocols/cms/limits.hpp"
#include "protocols/cms/signature.hpp"
#include "protocols/mime/multipart.hpp"
#include "protocols/mime/transfer_encoding.hpp"
#include "protocols/smime/line_ending_converter.hpp"

namespace waybill::smime {
namespace {

Status expect_part(mime::MultipartReader& parts, bool expected) {
  const bool has_part = WB_TRY(parts.next_part());
  if (has_part == expected) return {};
  return fail(Code::mime, "a multipart/signed message must have two parts: the content and its signature");
}

Result<std::string> decode_signature(std::string_view part) {
  const auto header_block = mime::parse_header_block(part);
  if (!is_well_formed(header_block))
    return fail(Code::signature, "the signature's MIME headers are malformed");
  ViewSource source(part.substr(header_block.size));
  mime::Reader body(source);
  auto signature = mime::read_body(header_block.fields, body, part.size());
  if (!signature)
    return fail(Code::signature, "the signature cannot be decoded: " + signature.error().message);
  return signature;
}

Result<std::string> read_signature_part(Source& part) {
  auto bytes = read_all(part, limits::max_cms_structure_bytes);
  if (bytes || bytes.error().code != Code::too_large) return bytes;
  // Distinguishes an oversized signature from an error of the source, which fails again.
  WB_TRY(mime::drain_source(part));
  return fail(Code::signature, fmt::format("the signature is larger than the limit of {} bytes",
                                           limits::max_cms_structure_bytes));
}

std::unexpected<Error> make_trust_expired_error(const TrustedCertificate& trusted, std::string_view partner) {
  const auto& certificate = trusted.certificate;
  const bool is_expired =
      std::chrono::abs(trusted.until - certificate.get_not_after()) <= std::chrono::seconds(1);
  // A day's end may be given as the start of the next.
  const auto last_day =
      format_date(is_expired ? certificate.get_not_after() : trusted.until - Time::duration(1));
  return fail(
      Code::signature,
      fmt::format("{}'s certificate {} {}; add its successor, or until: DATE to trust it for longer ({})",
                  partner, is_expired ? "expired on" : "was trusted until", last_day,
                  certificate.get_description()));
}

Result<std::string> hash_as_text(Digest digest, const Blob& content) {
  cms::Hasher hasher(digest);
  LineEndingConverter converter(hasher, "\r\n");
  WB_TRY(copy(*content.open(), converter));
  WB_TRY(converter.finish());
  return hasher.finish();
}

}  // namespace

Status HashingWriter::write(std::string_view bytes) {
  WB_TRY(hasher_.write(bytes));
  return writer_->write(bytes);
}

Result<HashedBlob> HashingWriter::finish() {
  auto blob = WB_TRY(writer_->finish());
  return HashedBlob{std::move(blob), {digest_, hasher_.finish()}};
}

Result<SignedPart> read_multipart_signed(mime::Reader& body, const mime::ParameterizedValue& type,
                                         BlobStore& store) {
  // Only a guess at the SignerInfo's digest, which saves a second pass when it is right.
  const auto micalg = type.parameters.get("micalg");
  HashingWriter writer(store, parse_digest(split(micalg, ',').front()).value_or(Digest::sha256));
  mime::MultipartReader parts(body, type);
  WB_TRY(expect_part(parts, true));
  WB_TRY(copy(parts, writer));
  WB_TRY(expect_part(parts, true));
  const auto signature_part = WB_TRY(read_signature_part(parts));
  WB_TRY(expect_part(parts, false));
  auto signature = WB_TRY(decode_signature(signature_part));
  auto content = WB_TRY(writer.finish());
  return SignedPart{std::move(content), std::move(signature)};
}

Result<SignedPart> read_signed_data(mime::Reader& body, BlobStore& store) {
  HashingWriter writer(store, Digest::sha256);
  auto signature = WB_TRY(cms::detach_signature(body, writer));
  auto content = WB_TRY(writer.finish());
  return SignedPart{std::move(content), std::move(signature)};
}

Result<VerifiedPart> verify_part(SignedPart part, const UnpackingKeys& keys, Time now) {
  // Sorts by latest trust expiry first, in case one key has several entries.
  auto trusted = keys.trusted_certificates;
  std::ranges::sort(trusted, std::greater(), &TrustedCertificate::until);
  std::vector<cms::Certificate> certificates(trusted.size());
  std::ranges::transform(trusted, certificates.begin(), &TrustedCertificate::certificate);
  const auto& content = part.content;
  const auto hash_content = [&](Digest digest) -> Result<std::string> {
    return digest == content.mic.digest ? content.mic.bytes
                                        : cms::compute_digest(digest, *content.blob.open());
  };
  auto result = cms::verify_signature(part.signature, certificates, keys.partner_name, hash_content);
  if (!result && result.error().code == Code::integrity &&
      cms::verify_signature(part.signature, certificates, keys.partner_name,
                            [&](Digest digest) { return hash_as_text(digest, content.blob); })) {
    result.error().message += "; it would match if line ends were CRLF: the partner signs it as text";
  }
  auto verified = WB_TRY(std::move(result));
  const auto& signer = trusted[verified.signer_index];
  if (now > signer.until) return make_trust_expired_error(signer, keys.partner_name);
  return VerifiedPart{{content.blob, Blob(std::move(part.signature)), signer.certificate, verified.digest,
                       std::move(verified.signed_digest)},
                      {verified.digest, std::move(verified.content_hash)},
                      verified.has_attributes};
}

bool is_well_formed(const mime::HeaderBlock& header_block) {
  return header_block.terminator == mime::HeaderBlock::Terminator::blank_line &&
         std::ranges::all_of(header_block.fields,
                             [](const auto& field) { return is_printable(field.second); });
}

}  // namespace waybill::smime
