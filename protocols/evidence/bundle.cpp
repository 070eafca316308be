#include <fmt/core.h>

#include "protocols/evidence/archive.hpp"
#include "protocols/evidence/layout.hpp"
#include "protocols/mime/base64.hpp"

namespace waybill::evidence {
namespace {

Stream format_metadata(const Fields& metadata) {
  std::string text;
  for (const auto& [name, value] : metadata) {
    if (!value.empty()) text += fmt::format("{}: {}\n", name, escape_unprintable(value));
  }
  return Stream::of(std::move(text));
}

Stream encode_pem(const cms::Certificate& certificate) {
  constexpr std::size_t line_chars = 64;
  const auto encoded = mime::to_base64(certificate.get_der());
  std::string pem = "-----BEGIN CERTIFICATE-----\n";
  for (std::size_t offset = 0; offset < encoded.size(); offset += line_chars)
    pem += encoded.substr(offset, line_chars) + '\n';
  return Stream::of(pem + "-----END CERTIFICATE-----\n");
}

void add_entity(std::vector<ArchiveMember>& members, const std::string& stem, const Entity& entity) {
  members.push_back({stem + file::entity, entity.bytes});
  if (!entity.signature) return;
  members.push_back({stem + file::signature, Stream::of(entity.signature->bytes)});
  members.push_back({stem + file::signer, encode_pem(entity.signature->signer)});
}

void add_transfer(std::vector<ArchiveMember>& members, const Transfer& transfer) {
  const auto directory = transfer.name + '/';
  const auto& document = transfer.leg->document;
  members.push_back({directory + file::metadata,
                     format_metadata({{fact::direction, transfer.is_outbound ? sent_direction : "received"},
                                      {fact::message_id, transfer.leg->message_id},
                                      {fact::mic, transfer.leg->mic},
                                      {"File-Name", document.file_name},
                                      {fact::content_type, document.content_type},
                                      {"Size", std::to_string(document.content.size)},
                                      {fact::sha256, document.sha256}})});
  if (transfer.document) members.push_back({directory + file::document, *transfer.document});
  if (transfer.message) add_entity(members, directory + file::message, *transfer.message);
  if (transfer.encrypted_to)
    members.push_back({directory + file::encrypted_to, encode_pem(*transfer.encrypted_to)});
  if (transfer.mdn) add_entity(members, directory + file::mdn, *transfer.mdn);
}

Stream format_timelines(const std::vector<Timeline>& timelines) {
  std::string text;
  for (const auto& [conversation, events] : timelines) {
    text += fmt::format("{}Conversation {}\n", text.empty() ? "" : "\n", conversation.text());
    for (const auto& event : events)
      text += fmt::format("{}  {}  {}\n", format_time(event.timestamp), escape_unprintable(event.kind),
                          escape_unprintable(event.detail));
  }
  return Stream::of(std::move(text));
}

}  // namespace

std::string get_directory_name(Id conversation) { return "evidence-" + conversation.text(); }

Stream write_bundle(const Bundle& bundle, Time now) {
  std::vector<ArchiveMember> members{{file::readme, Stream::of(build_readme(bundle))},
                                     {file::timeline, format_timelines(bundle.timelines)}};
  for (const auto& transfer : bundle.transfers) add_transfer(members, transfer);
  std::vector<std::string> names{file::summary};
  for (const auto& member : members) names.push_back(member.name);
  const auto& conversation = bundle.conversation;
  members.push_back(
      {file::summary, format_metadata({{fact::format, std::string(format_name)},
                                       {fact::conversation, conversation.id.text()},
                                       {fact::transaction, conversation.transaction_id},
                                       {"Host", conversation.host},
                                       {fact::partner, conversation.partner},
                                       {fact::transport, conversation.transport},
                                       {"State", std::string(to_string(conversation.state))},
                                       {"Outcome", conversation.outcome ? conversation.outcome->message : ""},
                                       {"Started", format_time(conversation.created_at)},
                                       {"Exported", format_time(now)},
                                       {fact::files, join(names, " ")}})});
  return write_tar(get_directory_name(bundle.timelines.back().conversation), std::move(members), now);
}

}  // namespace waybill::evidence
