#include "gateway/engine/bridges/uploads.hpp"

#include "gateway/engine/documents.hpp"

namespace waybill::engine {
namespace {

constexpr std::string_view upload_transport = "upload";

std::string format_upload_url(const Id& id) { return "/v1/conversations/" + id.text() + "/request/payload"; }

}  // namespace

Result<UploadResult> store_upload(Context& context, Source& body) {
  const auto hashed_document =
      WB_TRY(store_and_hash(body, "application/octet-stream", "", context.blob_store));
  Conversation conversation{.role = Role::between_processes,
                            .state = State::awaiting_confirmation,
                            .transport = std::string(upload_transport),
                            .subject = "waybill.upload",
                            .request = Leg{hashed_document.to_stored_document()},
                            .created_at = get_wall_time()};
  conversation.transaction_id = conversation.id.text();
  const auto transition_function = context.make_transition_function([](Transition& transition) {
    transition.end_conversation({Code::ok, "uploaded for a message on a bridge: " +
                                               describe_document(transition.conversation.request->document)});
  });
  WB_TRY(context.conversation_store.commit(
      {conversation, transition_function, {hashed_document.document.content}}));
  return UploadResult{format_upload_url(conversation.id), hashed_document.document.content.size(),
                      hashed_document.sha256};
}

Result<Stream> find_upload(Context& context, const std::string& url) {
  const auto segments = split(url, '/');
  const auto id = segments.size() > 3 ? Id::parse(segments[3]) : std::nullopt;
  if (id && url == format_upload_url(*id)) {
    const auto found = WB_TRY(context.conversation_store.find_all({*id}));
    if (!found.empty() && found.front().transport == upload_transport &&
        found.front().role == Role::between_processes)
      return WB_TRY(context.conversation_store.load_blob(found.front().request->document.content))
          .to_stream();
  }
  return fail(Code::not_found, "the payloadUrl " + quote(url) + " is not one that POST /v1/uploads gave");
}

}  // namespace waybill::engine
