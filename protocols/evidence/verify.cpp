#include "protocols/evidence/verify.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "gateway/base/limits.hpp"
#include "protocols/as2/mdn.hpp"
#include "protocols/cms/digest.hpp"
#include "protocols/evidence/archive.hpp"
#include "protocols/evidence/layout.hpp"
#include "protocols/mail/extraction.hpp"
#include "protocols/mime/base64.hpp"
#include "protocols/mime/multipart.hpp"

namespace waybill::evidence {
namespace {

Result<std::string> read_small_file(const ArchiveFiles& files, const std::string& name) {
  const auto found = files.find(name);
  if (found == files.end()) return fail(Code::invalid_document, "it has no " + name);
  return found->second.read(limits::mib);
}

Result<Fields> read_metadata(const ArchiveFiles& files, const std::string& name) {
  const auto text = WB_TRY(read_small_file(files, name));
  Fields metadata;
  for (const auto line : split(text, '\n')) {
    if (const auto colon = line.find(':'); colon != std::string_view::npos)
      metadata.add(std::string(line.substr(0, colon)), escape_unprintable(trim(line.substr(colon + 1))));
  }
  return metadata;
}

// Verifies a request or a response. Each check returns an error if it fails.
class TransferVerifier {
 public:
  TransferVerifier(const ArchiveFiles& files, std::string name,
                   const std::optional<cms::Certificate>& partner_certificate, BlobStore& store,
                   std::vector<CheckResult>& checks)
      : files_(files),
        name_(std::move(name)),
        partner_certificate_(partner_certificate),
        store_(store),
        checks_(checks) {}

  // `signed_response` is the partner's signed response, or null.
  void run_checks(const smime::UnpackedMessage* signed_response) {
    if (!files_.contains(get_path(file::metadata))) return;
    auto status = check_message();
    if (status) status = check_mdn(signed_response);
    if (!status) add_result(Outcome::failed, status.error().message);
  }

  const smime::UnpackedMessage* get_partner_signed_message() const {
    return !is_outbound_ && message_ && message_->verified_signature ? &*message_ : nullptr;
  }

  // What the partner's signature proves; empty if nothing.
  std::string conclusion;

 private:
  std::string get_path(const std::string& file) const { return name_ + '/' + file; }
  const Blob* find_file(const std::string& file) const {
    const auto found = files_.find(get_path(file));
    return found == files_.end() ? nullptr : &found->second;
  }
  void add_result(Outcome outcome, std::string text) { checks_.push_back({name_, outcome, std::move(text)}); }

  // Uses the same code that verifies inbound messages.
  Result<smime::UnpackedMessage> unpack_signed(const std::string& stem, const Blob& entity,
                                               bool is_partner_signature) {
    const auto pem = WB_TRY(read_small_file(files_, get_path(stem + file::signer)));
    const auto signer = WB_TRY(cms::Certificate::from_pem(pem));
    if (is_partner_signature && partner_certificate_ && partner_certificate_->get_der() != signer.get_der())
      return fail(Code::signature, "it is by " + signer.get_description() + ", not by the certificate given");
    const auto signature = WB_TRY(read_small_file(files_, get_path(stem + file::signature)));
    const auto boundary = mime::generate_boundary();
    const auto body = Stream::concatenate(
        {Stream::of(fmt::format("--{}\r\n", boundary)), entity.to_stream(),
         Stream::of(fmt::format("\r\n--{0}\r\nContent-Transfer-Encoding: base64\r\n\r\n{1}--{0}--\r\n",
                                boundary, mime::to_base64_lines(signature)))});
    return smime::unpack_message(
        {{"Content-Type", fmt::format(R"(multipart/signed; boundary="{}")", boundary)}}, *body.open(),
        {{}, {{signer, Time::max()}}, "the signer"}, {true, false}, Digest::sha256, Time(), store_);
  }

  Result<smime::UnpackedMessage> unpack_unsigned(const Blob& entity) {
    mime::Reader reader(entity.open());
    const auto header_block = WB_TRY(mime::peek_header_block(reader));
    reader.skip(header_block.size);
    return smime::unpack_message(header_block.fields, reader, {}, {false, false}, Digest::sha256, Time(),
                                 store_);
  }

  Result<std::optional<smime::UnpackedMessage>> unpack_entity(const std::string& stem,
                                                              bool is_partner_signature) {
    const auto* entity = find_file(stem + file::entity);
    if (entity == nullptr) return std::nullopt;
    const bool is_signed = find_file(stem + file::signature) != nullptr;
    auto unpacked = is_signed ? unpack_signed(stem, *entity, is_partner_signature) : unpack_unsigned(*entity);
    if (!unpacked) {
      return fail(Code::integrity, fmt::format(fmt::runtime(is_signed ? "the {}'s signature does not hold: {}"
                                                                      : "the {} cannot be read: {}"),
                                               stem, unpacked.error().message));
    }
    if (is_signed) {
      add_result(Outcome::verified, fmt::format("the {} is signed by {}: {}", stem,
                                                is_partner_signature ? "the partner" : "the host",
                                                unpacked->verified_signature->signer.get_description()));
    }
    return std::move(*unpacked);
  }

  static Result<std::vector<std::string>> compute_digests(const std::vector<mime::Document>& parts) {
    std::vector<std::string> digests;
    for (const auto& part : parts) {
      auto digest = WB_TRY(cms::compute_digest(Digest::sha256, *part.content.open()));
      digests.push_back(std::move(digest));
    }
    return digests;
  }

  // A mail repackages the parts of a document as attachments.
  Result<bool> is_attached(const mime::Document& document) {
    const auto parts = WB_TRY(mime::split_attachments(document, store_));
    const auto expected_digests = WB_TRY(compute_digests(parts));
    for (const auto containers : {mail::Containers::keep, mail::Containers::unwrap}) {
      const auto extracted = WB_TRY(mail::extract_attachments(message_->document, containers, store_));
      const auto attached_digests = WB_TRY(compute_digests(extracted.documents));
      const auto is_among_attached = [&](const std::string& digest) {
        return std::ranges::count(attached_digests, digest) > 0;
      };
      if (std::ranges::all_of(expected_digests, is_among_attached)) return true;
    }
    return false;
  }

  Status check_message() {
    metadata_ = WB_TRY(read_metadata(files_, get_path(file::metadata)));
    is_outbound_ = metadata_.get(fact::direction) == sent_direction;
    const auto* document = find_file(file::document);
    if (document == nullptr) {
      add_result(Outcome::not_proven,
                 "the document is not in the bundle, so nothing shows what was transferred");
      return {};
    }
    const auto digest = WB_TRY(cms::compute_digest(Digest::sha256, *document->open()));
    if (to_hex(digest) != metadata_.get(fact::sha256))
      return fail(Code::integrity, "the document is not the one whose SHA-256 the gateway recorded");
    message_ = WB_TRY(unpack_entity(file::message, !is_outbound_));
    if (!message_ || !message_->verified_signature)
      add_result(Outcome::not_proven,
                 "the message has no S/MIME signature, so who sent it is the gateway's word");
    if (!message_) return {};
    auto contains_document =
        WB_TRY(cms::compute_digest(Digest::sha256, *message_->document.content.open())) == digest;
    if (!contains_document)
      contains_document = is_attached({*document, metadata_.get(fact::content_type)}).value_or(false);
    if (!contains_document) return fail(Code::integrity, "the message holds another document");
    add_result(Outcome::verified, "the message holds the document with the SHA-256 " + to_hex(digest));
    const auto signed_id = message_->headers.find("Waybill-Message-ID");
    if (is_outbound_ && signed_id && *signed_id != as2::strip_angle_brackets(metadata_.get(fact::message_id)))
      return fail(Code::integrity,
                  "the message calls itself " + quote(*signed_id) + ", and facts.txt does not");
    if (get_partner_signed_message() != nullptr)
      conclusion =
          "the holder of " + message_->verified_signature->signer.get_description() + " sent this document";
    return {};
  }

  Status check_mdn(const smime::UnpackedMessage* signed_response) {
    const auto quoted_mic =
        signed_response != nullptr ? signed_response->headers.find("Waybill-Received-MIC") : std::nullopt;
    if (is_outbound_ && quoted_mic)
      return check_mic(smime::Mic::parse(*quoted_mic), *signed_response, "response");
    const auto unpacked = WB_TRY(unpack_entity(file::mdn, is_outbound_));
    if (!unpacked) {
      if (is_outbound_)
        add_result(Outcome::not_proven, "there is no receipt, so its arrival is the gateway's word");
      return {};
    }
    if (!as2::is_mdn(*unpacked)) return fail(Code::mime, "receipt.mime is not a receipt");
    const auto mdn = WB_TRY(as2::parse_mdn(*unpacked));
    if (!unpacked->verified_signature)
      add_result(Outcome::not_proven, "the receipt is not signed, so anybody could have made it");
    if (as2::strip_angle_brackets(mdn.original_message_id) !=
        as2::strip_angle_brackets(metadata_.get(fact::message_id)))
      return fail(Code::receipt_mismatch,
                  "the receipt is for another message, " + quote(mdn.original_message_id));
    add_result(Outcome::verified, "the receipt names the Message-ID " + mdn.original_message_id);
    if (!mdn.is_delivered)
      return fail(Code::negative_receipt, "the receipt is a refusal: " + quote(mdn.disposition));
    return check_mic(mdn.mic, *unpacked, "receipt");
  }

  Result<bool> has_digest(const Blob* bytes, const smime::Mic& mic) const {
    if (bytes == nullptr) return false;
    return WB_TRY(cms::compute_digest(mic.digest, *bytes->open())) == mic.bytes;
  }

  Status check_mic(const std::optional<smime::Mic>& mic, const smime::UnpackedMessage& quoting_message,
                   std::string_view entity_name) {
    const auto* document = find_file(file::document);
    if (!mic || document == nullptr) {
      add_result(
          Outcome::not_proven,
          mic ? fmt::format("the {} is for content with the MIC {}", entity_name, mic->to_header_value())
              : fmt::format("the {} has no MIC, so it does not say what arrived", entity_name));
      return {};
    }
    const bool is_signed = message_ && message_->verified_signature;
    auto is_match = WB_TRY(has_digest(find_file(std::string(file::message) + file::entity), *mic));
    if (!is_match && !is_signed) is_match = WB_TRY(has_digest(document, *mic));
    // For an unsigned message with a transfer encoding, only the decoded document was stored.
    if (!is_match && !message_) {
      add_result(Outcome::not_proven,
                 fmt::format("the {}'s MIC is not that of the document as it stands here", entity_name));
      return {};
    }
    if (!is_match)
      return fail(Code::receipt_mismatch,
                  fmt::format("the {}'s MIC, {}, is not the message's", entity_name, mic->to_header_value()));
    add_result(Outcome::verified,
               fmt::format("the {}'s MIC, {}, is the message's", entity_name, mic->to_header_value()));
    if (is_outbound_ && quoting_message.verified_signature)
      conclusion = "the holder of " + quoting_message.verified_signature->signer.get_description() +
                   " received this document";
    return {};
  }

  const ArchiveFiles& files_;
  const std::string name_;
  const std::optional<cms::Certificate>& partner_certificate_;
  BlobStore& store_;
  std::vector<CheckResult>& checks_;
  Fields metadata_;
  bool is_outbound_ = false;
  std::optional<smime::UnpackedMessage> message_;
};

void check_contents(const ArchiveFiles& files, const std::string& listed_names,
                    std::vector<CheckResult>& checks) {
  const auto names = split(listed_names, ' ');
  for (const auto name : std::set(names.begin(), names.end())) {
    if (!files.contains(name)) checks.push_back({"bundle", Outcome::failed, quote(name) + " is missing"});
  }
  for (const auto& [name, content] : files) {
    if (std::ranges::find(names, name) == names.end())
      checks.push_back({"bundle", Outcome::failed, quote(name) + " was added"});
  }
}

}  // namespace

Result<VerificationReport> verify_bundle(Source& tar,
                                         const std::optional<cms::Certificate>& partner_certificate,
                                         BlobStore& store) {
  const auto files = WB_TRY(read_tar(tar, store));
  const auto summary = WB_TRY(read_metadata(files, file::summary));
  if (summary.get(fact::format) != format_name)
    return fail(Code::invalid_document,
                "its format, " + quote(summary.get(fact::format)) + ", is not known here");
  VerificationReport report{summary.get(fact::conversation), summary.get(fact::transaction),
                            summary.get(fact::partner)};
  check_contents(files, summary.get(fact::files), report.checks);
  std::vector<CheckResult> response_checks;
  TransferVerifier response(files, "response", partner_certificate, store, response_checks);
  response.run_checks(nullptr);
  TransferVerifier request(files, "request", partner_certificate, store, report.checks);
  request.run_checks(response.get_partner_signed_message());
  report.checks.insert(report.checks.end(), response_checks.begin(), response_checks.end());

  if (const auto failed_check = std::ranges::find(report.checks, Outcome::failed, &CheckResult::outcome);
      failed_check != report.checks.end()) {
    report.outcome = Outcome::failed;
    report.conclusion = failed_check->text;
  } else if (request.conclusion.empty()) {
    report.conclusion = fmt::format(
        "no signature of the partner's covers this document, so its transfer{} rests on the gateway's word",
        summary.find(fact::transport) ? " by " + summary.get(fact::transport) : "");
  } else {
    report.outcome = Outcome::verified;
    report.conclusion = request.conclusion;
  }
  return report;
}

}  // namespace waybill::evidence
