#include "gateway/engine/file_transfer/file_upload.hpp"
#include "gateway/engine/file_transfer/files.hpp"
#include "gateway/model/file_names.hpp"
#include "protocols/pgp/pgp.hpp"

namespace waybill::engine {
namespace {

struct OutboundFile {
  std::string name;
  Blob content;
};

Result<OutboundFile> prepare_outbound_file(const mime::Document& part, const SendRequest& send_request,
                                           BlobStore& store, std::vector<Event>& events) {
  const auto& route = send_request.resolved;
  const auto& conversation = send_request.conversation;
  const auto& settings = *route.agreement.send->file_transfer;
  auto name = WB_TRY(
      expand_mask(settings.name_mask, {route.partner.name, route.host.name, conversation.transaction_id,
                                       part.file_name, conversation.id, conversation.created_at}));
  if (!settings.pgp) return OutboundFile{std::move(name), part.content};
  const auto writer = store.create();
  auto description = WB_TRY(pgp::pack(*part.content.open(), name, *settings.pgp,
                                      {route.host.pgp.get(), route.partner.pgp.get()}, *writer));
  events.push_back({"packed", std::move(description)});
  auto content = WB_TRY(writer->finish());
  // The name mask may already have an OpenPGP extension.
  if (strip_pgp_suffix(settings.name_mask) == settings.name_mask)
    name += settings.pgp->armor ? ".asc" : ".pgp";
  return OutboundFile{std::move(name), std::move(content)};
}

}  // namespace

Result<state_machine::SendResult> send_files(Context& context, RemoteClientFactory& client_factory,
                                             UploadStore& upload_store, const SendRequest& send_request) {
  const auto& conversation = send_request.conversation;
  const auto& send_settings = *send_request.resolved.agreement.send;
  WB_TRY(check_not_synchronous(send_request));
  const auto directory = WB_TRY(client_factory.open_directory(
      send_settings.endpoint, *send_settings.file_transfer, send_request.is_cancelled));
  const auto document =
      WB_TRY(load_document(conversation.get_outbound_leg()->document, context.conversation_store));
  const auto parts = WB_TRY(mime::split_attachments(document, context.blob_store));
  UploadProgress progress;
  if (send_request.attempt > 1)
    progress = WB_TRY(upload_store.find_upload_progress(conversation.id)).value_or(UploadProgress());

  state_machine::SendResult send_result;
  std::vector<std::string> descriptions;
  while (progress.attachment_index < std::ssize(parts)) {
    FileUpload upload(*directory, upload_store, send_request, progress);
    auto description = WB_TRY(upload.resume());
    if (!description) {
      const auto file = WB_TRY(prepare_outbound_file(parts.at(progress.attachment_index), send_request,
                                                     context.blob_store, send_result.events));
      description = WB_TRY(upload.run(file.name, file.content.to_stream()));
    }
    descriptions.push_back(std::move(*description));
    progress = {.attachment_index = progress.attachment_index + 1};
    if (progress.attachment_index < std::ssize(parts))
      WB_TRY(
          upload_store.reserve_target({conversation.id, JobKind::send, send_request.attempt}, "", progress));
  }
  send_result.detail = "stored in " + send_settings.endpoint.url + " as " + join(descriptions, ", ");
  return send_result;
}

}  // namespace waybill::engine
