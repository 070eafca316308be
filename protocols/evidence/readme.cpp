#include <fmt/core.h>

#include "protocols/evidence/layout.hpp"
#include "protocols/smime/mic.hpp"

// The README contains no untrusted text, since users paste its commands into a shell.
namespace waybill::evidence {
namespace {

constexpr const char* introduction = R"(Evidence of a transfer
======================

summary.txt, timeline.txt and facts.txt are the gateway's own word, and are not signed. What proves
something is a signature of the other side: on the message if we received it, and on the receipt if we
sent it. A certificate here shows who signed only once you have compared its fingerprint with the one
that its owner gave you.

`waybill evidence verify FILE` makes all the checks below, and needs no gateway. With openssl alone, run
these commands in this folder. Each ends with status 0 if its check holds.
)";

std::string format_step(std::string_view description, const std::vector<std::string>& commands = {}) {
  auto text = fmt::format("\n{}\n", description);
  if (!commands.empty()) text += fmt::format("\n    {}\n", join(commands, "\n    "));
  return text;
}

std::string format_signature_step(const std::string& stem, std::string_view entity_name,
                                  bool is_host_signature) {
  return format_step(
      fmt::format("The {} is signed with this certificate, which is {}:", entity_name,
                  is_host_signature ? "ours" : "the partner's"),
      {fmt::format("openssl x509 -in {}{} -noout -subject -dates -fingerprint -sha256", stem, file::signer),
       fmt::format("openssl cms -verify -binary -inform DER -in {0}{1} -content {0}{2} -certfile {0}{3} "
                   "-nointern -noverify -out /dev/null",
                   stem, file::signature, file::entity, file::signer)});
}

std::string format_message_steps(const Transfer& transfer) {
  const auto& name = transfer.name;
  if (!transfer.document) return format_step("Retention has removed the document and the message.");
  auto text = format_step(
      "The document has the SHA-256 that facts.txt gives:",
      {fmt::format(
          R"sh(grep "^SHA-256: $(openssl dgst -sha256 -r {0}/document | cut -c1-64)" {0}/facts.txt)sh",
          name)});
  const bool is_signed = transfer.message && transfer.message->signature;
  text += is_signed
              ? format_signature_step(name + '/' + file::message, "message", transfer.is_outbound)
              : format_step("The message was not signed in S/MIME, so nothing here proves who sent it.");
  if (!transfer.message) return text;
  if (!transfer.document_ends_message)
    return text +
           format_step(
               "The message holds the document compressed or encoded; `waybill evidence verify` unpacks it.");
  return text + format_step("The message ends with the document:",
                            {fmt::format("tail -c {1} {0}/message.mime | cmp - {0}/document", name,
                                         transfer.document->size)});
}

std::string format_mic_command(const Transfer& transfer, Digest digest, const std::string& quoting_file) {
  return fmt::format(R"sh(grep -aF -e "$(openssl dgst -{} -binary {}/{} | openssl base64 -A)" {})sh",
                     to_string(digest), transfer.name, transfer.message ? "message.mime" : file::document,
                     quoting_file);
}

std::string format_mdn_steps(const Transfer& transfer, const Bundle& bundle) {
  const auto& response = bundle.transfers.back();
  const auto mic = smime::Mic::parse(transfer.leg->mic);
  if (&response != &transfer && response.message && transfer.document && mic &&
      bundle.conversation.operation_type == OperationType::sync) {
    return format_step("The response takes the place of a receipt, and quotes the message's digest (MIC):",
                       {format_mic_command(transfer, mic->digest, "response/message.mime")});
  }
  if (!transfer.mdn) return format_step("There is no receipt, so nothing here proves that it arrived.");
  const auto stem = transfer.name + '/' + file::mdn;
  auto text = transfer.mdn->signature
                  ? format_signature_step(stem, "receipt", !transfer.is_outbound)
                  : format_step("The receipt is not signed, so anybody could have written it.");
  text += format_step(
      "It must name the Message-ID in facts.txt, and say \"processed\" with no error or failure. (Decode\n"
      "its report first if that is in base64.)",
      {fmt::format("grep -aiE '^(Original-Message-ID|Disposition):' {}{}", stem, file::entity)});
  if (!transfer.mdn_digest || !transfer.document) return text;
  return text + format_step("It quotes the message's digest (MIC):",
                            {format_mic_command(transfer, *transfer.mdn_digest, stem + file::entity)});
}

}  // namespace

std::string build_readme(const Bundle& bundle) {
  std::string text = introduction;
  if (bundle.timelines.size() > 1)
    text += format_step("The EDI document that was asked for travelled within this transfer's document.");
  if (bundle.transfers.empty())
    text += format_step("The message was refused unread, so there is nothing to check.");
  for (const auto& transfer : bundle.transfers) {
    const auto title =
        fmt::format("The {}, which we {}", transfer.name, transfer.is_outbound ? "sent" : "received");
    text += fmt::format("\n{}\n{}\n{}{}", title, std::string(title.size(), '-'),
                        format_message_steps(transfer), format_mdn_steps(transfer, bundle));
  }
  return text;
}

}  // namespace waybill::evidence
