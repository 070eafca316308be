#include "gateway/engine/bridges/dead_letter.hpp"

#include <fmt/core.h>

#include "gateway/base/limits.hpp"
#include "gateway/engine/documents.hpp"
#include "gateway/engine/trading_index.hpp"
#include "gateway/model/field_names.hpp"

namespace waybill::engine {
namespace {

constexpr std::string_view dead_letter_key_prefix = "refused-by-bridge";
// The attributes of RejectedFormat::bridge_message.
constexpr const char* standard_attribute = "standard";
constexpr const char* complete_attribute = "complete";

// Returns the fields that can be stored, validating each separately.
Fields filter_valid_fields(const Fields& input_fields) {
  Fields valid_fields;
  std::size_t total_bytes = 0;
  for (const auto& [name, value] : input_fields) {
    const auto normalized_field = field::normalise({{name, value}});
    if (!normalized_field || total_bytes + name.size() + value.size() > limits::max_fields_bytes) continue;
    total_bytes += name.size() + value.size();
    valid_fields.set_all(*normalized_field);
  }
  return valid_fields;
}

std::string discard_if_oversized(std::size_t max_bytes, const std::string& text) {
  return text.size() <= max_bytes ? text : "";
}

void set_request_metadata(Conversation& conversation, const Fields& fields,
                          const TradingIndex& trading_index) {
  conversation.host = trading_index.get_host_storage_name(
      discard_if_oversized(limits::max_name_chars, fields.get(field::from)));
  conversation.partner = trading_index.get_partner_storage_name(
      discard_if_oversized(limits::max_name_chars, fields.get(field::to)));
  conversation.operation = discard_if_oversized(limits::max_subject_chars, fields.get(field::operation));
  conversation.closure = fields.get(field::closure);
  conversation.correlation_id = fields.get(field::correlation);
}

void handle_bridge_rejection(Transition& transition, const std::string& detail, const Error& error,
                             const std::string& closure) {
  // Not State::pending, which implies a job to delete.
  transition.conversation.state = State::awaiting_confirmation;
  transition.record_event("refused", detail);
  transition.end_conversation(error);
  if (transition.conversation.role == Role::initiator) return;
  auto& messages = transition.effects.messages;
  for (auto& message : messages) {
    message.fields.erase(field::closure);
    message.fields.set_unless_empty(field::closure, closure);
  }
  // For these codes the request's own conversation has published the RESPONDER.ACK.
  if (error.code != Code::too_late && error.code != Code::conflict) return;
  std::erase_if(messages, [](const Message& message) {
    return message.subject.ends_with(to_string(Suffix::responder_ack));
  });
}

}  // namespace

Result<PendingPublish> record_dead_letter(Context& context, const DeadLetter& dead_letter) {
  const auto fields = filter_valid_fields(dead_letter.fields);
  const auto store_body = [&](const Stream& body) {
    return store_and_hash(*body.open(), fields.get(field::content_type), fields.get(field::file_name),
                          context.blob_store);
  };
  auto store_result = store_body(dead_letter.body);
  const bool is_complete = dead_letter.is_complete && store_result && field::normalise(dead_letter.fields);
  if (!store_result && !store_result.error().retry) store_result = store_body({});
  const auto hashed_document = WB_TRY(std::move(store_result));

  const bool is_request = dead_letter.suffix == Suffix::initiator_request;
  const bool is_valid_subject_token =
      is_valid_name(dead_letter.standard) && !dead_letter.standard.contains('.');
  Conversation conversation{
      .role = is_request ? Role::initiator : Role::responder,
      .key = fmt::format("{} {} {} {}", dead_letter_key_prefix, dead_letter.bridge_name, dead_letter.id,
                         hashed_document.sha256),
      .standard = is_valid_subject_token ? dead_letter.standard : std::string(any_document_standard),
      .transport = dead_letter.bridge_name,
      .transaction_id =
          discard_if_oversized(limits::max_transaction_id_chars, fields.get(field::transaction)),
      .created_at = get_wall_time()};
  if (is_request) set_request_metadata(conversation, fields, *context.get_trading_index());
  conversation.get_outbound_leg() = Leg{.document = hashed_document.to_stored_document(), .headers = fields};
  conversation.rejection =
      Rejection{RejectedFormat::bridge_message,
                {{standard_attribute, dead_letter.standard.substr(0, limits::max_subject_chars)},
                 {complete_attribute, is_complete ? "true" : "false"}}};

  auto detail = fmt::format("{} from the bridge {}: {}", to_string(dead_letter.suffix),
                            dead_letter.bridge_name, describe_document(hashed_document.to_stored_document()));
  for (const auto& [name, value] : fields) detail += fmt::format(", {} {}", name, quote(value));
  auto transition_function = context.make_transition_function(
      [detail, error = Error{dead_letter.error.code, escape_unprintable(dead_letter.error.message)},
       closure = fields.get(field::closure)](Transition& transition) {
        handle_bridge_rejection(transition, detail, error, closure);
      });
  auto commit = context.conversation_store.submit(
      {std::move(conversation), std::move(transition_function), {hashed_document.document.content}});
  return [commit = std::move(commit)]() mutable -> Result<PublishResult> {
    const auto committed = WB_TRY(commit.get());
    return PublishResult{committed.conversation.id, committed.conversation.transaction_id,
                         committed.already_existed};
  };
}

bool is_dead_letter(const Conversation& conversation) {
  return conversation.key.starts_with(dead_letter_key_prefix);
}

Result<DeadLetter> load_dead_letter(Context& context, const Conversation& conversation) {
  const auto attributes = conversation.rejection.value_or(Rejection()).attributes;
  if (attributes.get(complete_attribute) != "true")
    return fail(Code::conflict, "its body or fields were not stored completely; publish it again");
  const auto& leg = *conversation.get_outbound_leg();
  const auto content = WB_TRY(context.conversation_store.load_blob(leg.document.content));
  return DeadLetter{
      .bridge_name = conversation.transport,
      .standard = attributes.get(standard_attribute),
      .suffix = conversation.role == Role::initiator ? Suffix::initiator_request : Suffix::responder_response,
      .fields = leg.headers,
      .body = content.to_stream(),
      .error = *conversation.outcome};
}

}  // namespace waybill::engine
