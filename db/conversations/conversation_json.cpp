#include "db/conversations/conversation_json.hpp"

#include <boost/json.hpp>

#include "db/conversations/edi_state_json.hpp"

namespace waybill::db {
namespace {

namespace json = boost::json;
using db::visit_members;

void visit_members(Is<BlobRef> auto& ref, auto member) {
  member("id", ref.id);
  member("offset", ref.offset);
  member("size", ref.size);
}

void visit_members(Is<Error> auto& error, auto member) {
  member("code", error.code);
  member("message", error.message);
}

void visit_members(Is<StoredDocument> auto& document, auto member) {
  member("content", document.content);
  member("contentType", document.content_type);
  member("fileName", document.file_name);
  member("sha256", document.sha256);
  member("partsSha256", document.parts_sha256);
}

void visit_members(Is<StoredMdn> auto& mdn, auto member) {
  member("headers", mdn.headers);
  member("body", mdn.body);
}

void visit_members(Is<PackagingFingerprints> auto& fingerprints, auto member) {
  member("settings", fingerprints.settings);
  member("signer", fingerprints.signer_certificate);
  member("recipient", fingerprints.recipient_certificate);
}

void visit_members(Is<Rejection> auto& rejection, auto member) {
  member("format", rejection.format);
  member("attributes", rejection.attributes);
}

void visit_members(Is<Leg> auto& leg, auto member) {
  member("document", leg.document);
  member("messageID", leg.message_id);
  member("mic", leg.mic);
  member("headers", leg.headers);
  member("sealedContent", leg.packaged_content);
  member("seal", leg.signature_or_framing);
  member("receipt", leg.mdn);
  member("receiptUrl", leg.mdn_url);
  member("declined", leg.decline_reason);
  member("firstAttemptAt", leg.first_attempt_at);
  member("lastFailure", leg.last_failure);
  member("packaging", leg.packaging);
  member("earlierMics", leg.previous_mics);
}

void visit_members(Is<Conversation> auto& conversation, auto member) {
  member("transport", conversation.transport);
  member("operationType", conversation.operation_type);
  member("subject", conversation.subject);
  member("closure", conversation.closure);
  member("correlation", conversation.correlation_id);
  member("request", conversation.request);
  member("response", conversation.response);
  member("outcome", conversation.outcome);
  member("sendBy", conversation.send_deadline);
  member("replyTimeout", conversation.reply_timeout);
  member("duplicate", conversation.is_duplicate);
  member("resend", conversation.is_resend);
  member("resendOf", conversation.original_id);
  member("reprocessed", conversation.is_reprocessed);
  member("rejection", conversation.rejection);
  member("replayKey", conversation.replay_key);
  member("unconfirmed", conversation.unconfirmed_count);
  member("confirmed", conversation.confirmed_count);
  member("events", conversation.event_count);
  member("keys", conversation.keys);
  member("edi", conversation.edi);
}

template <typename T>
concept Optional = std::same_as<T, std::optional<typename T::value_type>>;

template <typename T>
concept List = std::same_as<T, std::vector<typename T::value_type>>;

// Returns null for a default value, which the enclosing object omits.
template <typename T>
json::value to_stored_json(const T& value, const json::storage_ptr& memory_resource) {
  if constexpr (Optional<T>) {
    return value ? to_stored_json(*value, memory_resource) : json::value(memory_resource);
  } else if constexpr (List<T>) {
    if (value.empty()) return json::value(memory_resource);
    json::array list(memory_resource);
    for (const auto& item : value) list.push_back(to_stored_json(item, memory_resource));
    return list;
  } else if constexpr (std::same_as<T, std::string>) {
    return value.empty() ? json::value(memory_resource)
                         : json::value(escape_unprintable(value), memory_resource);
  } else if constexpr (std::integral<T>) {
    return value == T{} ? json::value(memory_resource) : json::value(value, memory_resource);
  } else if constexpr (std::same_as<T, Code>) {
    return json::value(std::to_underlying(value), memory_resource);
  } else if constexpr (std::is_enum_v<T>) {
    return json::value(to_string(value), memory_resource);
  } else if constexpr (std::same_as<T, Id>) {
    return json::value(value.text(), memory_resource);
  } else if constexpr (std::same_as<T, Time>) {
    return json::value(value.time_since_epoch().count(), memory_resource);
  } else if constexpr (std::same_as<T, Duration>) {
    return to_stored_json(value.count(), memory_resource);
  } else if constexpr (std::same_as<T, Fields>) {
    json::object object(memory_resource);
    for (const auto& [name, text] : value) object.emplace(escape_unprintable(name), escape_unprintable(text));
    return object;
  } else {
    json::object object(memory_resource);
    visit_members(value, [&](const char* name, const auto& member) {
      if (auto stored_json = to_stored_json(member, memory_resource); !stored_json.is_null())
        object.emplace(name, std::move(stored_json));
    });
    return object;
  }
}

template <typename T>
void from_stored_json(const json::value& stored_json, T& value) {
  if constexpr (Optional<T>) {
    from_stored_json(stored_json, value.emplace());
  } else if constexpr (List<T>) {
    for (const auto& item : stored_json.as_array()) from_stored_json(item, value.emplace_back());
  } else if constexpr (std::same_as<T, std::string> || std::integral<T>) {
    value = json::value_to<T>(stored_json);
  } else if constexpr (std::same_as<T, Code>) {
    value = static_cast<Code>(stored_json.as_int64());
  } else if constexpr (std::is_enum_v<T>) {
    value = parse_enum<T>(stored_json.as_string()).value();
  } else if constexpr (std::same_as<T, Id>) {
    value = Id::parse(stored_json.as_string()).value();
  } else if constexpr (std::same_as<T, Time>) {
    value = Time(Time::duration(stored_json.as_int64()));
  } else if constexpr (std::same_as<T, Duration>) {
    value = Duration(stored_json.as_int64());
  } else if constexpr (std::same_as<T, Fields>) {
    for (const auto& field : stored_json.as_object())
      value.add(field.key(), std::string(field.value().as_string()));
  } else {
    visit_members(value, [&](const char* name, auto& member) {
      if (const auto* stored_member = stored_json.as_object().if_contains(name))
        from_stored_json(*stored_member, member);
    });
  }
}

template <typename T>
std::string serialize_stored(const T& value) {
  json::monotonic_resource memory_resource(4096);
  return json::serialize(to_stored_json(value, &memory_resource));
}

template <typename T>
void parse_stored(std::string_view text, T& value) {
  json::monotonic_resource memory_resource(4096);
  from_stored_json(json::parse(text, &memory_resource), value);
}

}  // namespace

std::string serialize_detail(const Conversation& conversation) { return serialize_stored(conversation); }

void parse_detail(std::string_view json, Conversation& conversation) { parse_stored(json, conversation); }

std::string serialize_fields(const Fields& fields) { return serialize_stored(fields); }

Fields parse_stored_fields(std::string_view json) {
  Fields fields;
  parse_stored(json, fields);
  return fields;
}

}  // namespace waybill::db
