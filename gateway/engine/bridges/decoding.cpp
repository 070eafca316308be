#include "gateway/engine/bridges/decoding.hpp"

#include "gateway/engine/bridges/uploads.hpp"
#include "gateway/model/field_names.hpp"

namespace waybill::engine {

Status decode_body(const BridgeContext& bridge_context, BridgeMessage& message) {
  auto& [fields, body] = message;
  if (bridge_context.format.format == formats::Format::raw) return {};
  WB_TRY(formats::check_size(body.size));
  formats::Content encoded_content{.payload = WB_TRY(read_all(*body.open(), body.size))};
  auto content = WB_TRY(formats::decode(std::move(encoded_content), bridge_context.format));
  fields.erase(field::content_type);
  fields.set_all(content.fields);
  body = Stream::of(std::move(content.payload));
  return {};
}

Status resolve_reference(const BridgeContext& bridge_context, Suffix suffix, BridgeMessage& message) {
  auto& [fields, body] = message;
  const auto url = fields.get(field::payload_url);
  const auto file = fields.get(field::input_file);
  if (url.empty() && file.empty()) {
    // A broker delivers a map, stream or object message that it cannot convert as a message without a body.
    if (body.size > 0 || suffix != Suffix::initiator_request ||
        bridge_context.settings.kind != BridgeKind::jms)
      return {};
    return fail(Code::bad_request, "the message has no body; send a text or bytes message");
  }
  if (body.size > 0 || (!url.empty() && !file.empty()))
    return fail(Code::bad_request, "a message has one of a body, a payloadUrl and an inputFile, not several");
  body = WB_TRY(url.empty() ? bridge_context.connector.open_input_file(file)
                            : find_upload(bridge_context.context, url));
  if (fields.get(field::file_name).empty() && fields.get("originalFileName").empty())
    fields.set_unless_empty(field::file_name, file);
  return {};
}

}  // namespace waybill::engine
