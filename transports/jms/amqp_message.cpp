#include "transports/jms/amqp_message.hpp"

#include <fmt/core.h>
#include <openssl/sha.h>

#include "gateway/model/field_names.hpp"

namespace waybill::jms {
namespace {

// Empty for a type that has no plain text form.
std::string format_atom(const pn_atom_t& atom) {
  const auto& value = atom.u;
  switch (atom.type) {
    case PN_STRING:
    case PN_SYMBOL:
      return std::string(to_string_view(value.as_bytes));
    case PN_BINARY:
      return is_printable(to_string_view(value.as_bytes)) ? std::string(to_string_view(value.as_bytes))
                                                          : to_hex(to_string_view(value.as_bytes));
    case PN_UUID:
      return std::bit_cast<Id>(value.as_uuid).text();
    case PN_BOOL:
      return value.as_bool ? "true" : "false";
    case PN_SHORT:
      return std::to_string(value.as_short);
    case PN_USHORT:
      return std::to_string(value.as_ushort);
    case PN_INT:
      return std::to_string(value.as_int);
    case PN_UINT:
      return std::to_string(value.as_uint);
    case PN_LONG:
      return std::to_string(value.as_long);
    case PN_ULONG:
      return std::to_string(value.as_ulong);
    case PN_BYTE:
      return std::to_string(value.as_byte);
    case PN_UBYTE:
      return std::to_string(value.as_ubyte);
    default:
      return "";
  }
}

// Without the message's header and annotations, which the broker changes from one delivery to the next.
std::string make_content_id(const Fields& fields, std::string_view body, std::int64_t created_at) {
  const auto sha256 = [](std::string_view bytes) {
    std::string digest(SHA256_DIGEST_LENGTH, '\0');
    SHA256(reinterpret_cast<const unsigned char*>(bytes.begin()), bytes.size(),
           reinterpret_cast<unsigned char*>(digest.data()));
    return digest;
  };
  auto digest_input = sha256(body) + std::to_string(created_at);
  for (const auto& [name, value] : fields)
    digest_input += fmt::format(" {}:{}{}:{}", name.size(), name, value.size(), value);
  return "amqp-" + to_hex(sha256(digest_input).substr(0, sizeof(Id)));
}

Result<std::string_view> get_message_body(pn_message_t* message) {
  auto* body = pn_message_body(message);
  pn_data_rewind(body);
  if (!pn_data_next(body) || pn_data_type(body) == PN_NULL) return "";
  if (pn_data_type(body) == PN_STRING || pn_data_type(body) == PN_BINARY)
    return to_string_view(pn_data_get_bytes(body));
  return fail(Code::bad_request,
              "the message's body is a map, list or other value; send a text or bytes message");
}

// Proton keeps only the last of several data sections, which would silently truncate the document.
int count_data_sections(std::string_view encoded) {
  constexpr std::uint64_t data_section = 0x75;
  const std::unique_ptr<pn_data_t, decltype(&pn_data_free)> section(pn_data(0), pn_data_free);
  int count = 0;
  while (!encoded.empty()) {
    pn_data_clear(section.get());
    const auto decoded_bytes = pn_data_decode(section.get(), encoded.begin(), encoded.size());
    if (decoded_bytes <= 0) break;
    encoded.remove_prefix(decoded_bytes);
    pn_data_rewind(section.get());
    pn_data_next(section.get());
    pn_data_enter(section.get());
    if (pn_data_next(section.get()) && pn_data_get_ulong(section.get()) == data_section) ++count;
  }
  return count;
}

}  // namespace

Fields read_map_fields(pn_data_t* map) {
  Fields fields;
  if (map == nullptr) return fields;
  pn_data_rewind(map);
  if (!pn_data_next(map) || pn_data_type(map) != PN_MAP) return fields;
  pn_data_enter(map);
  while (pn_data_next(map)) {
    auto name = format_atom(pn_data_get_atom(map));
    if (pn_data_next(map)) fields.add(std::move(name), format_atom(pn_data_get_atom(map)));
  }
  return fields;
}

Result<InboundBusMessage> decode_inbound_message(const Blob& encoded, BlobStore& store,
                                                 bool is_from_rabbitmq) {
  InboundBusMessage bus_message{
      .id = "amqp-unreadable", .is_anonymous = true, .is_redelivered = true, .body = encoded.to_stream()};
  const auto message = make_amqp_message();
  if (encoded.size() > limits::max_amqp_message_bytes) {
    bus_message.decode_error =
        Error{Code::too_large,
              fmt::format("an AMQP message is limited to {} MiB; upload the payload, and send its payloadUrl",
                          limits::max_amqp_message_bytes / limits::mib)};
    return bus_message;
  }
  const auto bytes = WB_TRY(encoded.read(limits::max_amqp_message_bytes));
  if (bytes.empty() || pn_message_decode(message.get(), bytes.data(), bytes.size()) != 0) {
    bus_message.decode_error = Error{Code::bad_request, "the AMQP message cannot be decoded"};
    return bus_message;
  }
  auto* decoded = message.get();
  bus_message.fields = read_map_fields(pn_message_properties(decoded));
  bus_message.fields.set_unless_empty(field::correlation,
                                      format_atom(pn_message_get_correlation_id(decoded)));
  if (const char* type = pn_message_get_content_type(decoded);
      type != nullptr && !bus_message.fields.find(field::content_type))
    bus_message.fields.set_unless_empty(field::content_type, type);
  bus_message.expires_at = to_expiry_time(pn_message_get_expiry_time(decoded));
  if (const Duration time_to_live(pn_message_get_ttl(decoded));
      !bus_message.expires_at && time_to_live > Duration())
    bus_message.expires_at = get_wall_time() + time_to_live;
  // RabbitMQ marks a redelivery by clearing first-acquirer. Other brokers never set that, and count
  // deliveries.
  const bool may_be_redelivered = !pn_message_is_first_acquirer(decoded);

  auto body = get_message_body(decoded);
  if (count_data_sections(bytes) > 1)
    body = fail(Code::bad_request, "the message has several data sections; send its body as one");
  bus_message.id = format_atom(pn_message_get_id(decoded));
  bus_message.is_anonymous = bus_message.id.empty();
  // A message with an id is deduplicated by it, so marking it as redelivered by mistake is harmless.
  bus_message.is_redelivered = pn_message_get_delivery_count(decoded) > 0 ||
                               (may_be_redelivered && (is_from_rabbitmq || !bus_message.is_anonymous));
  if (bus_message.is_anonymous)
    bus_message.id =
        make_content_id(bus_message.fields, body.value_or(""), pn_message_get_creation_time(decoded));
  if (!body) {
    bus_message.decode_error = body.error();
    return bus_message;
  }
  ViewSource source(*body);
  bus_message.body = WB_TRY(store.write_blob(source)).to_stream();
  return bus_message;
}

Result<AmqpMessage> encode_outbound_message(const OutboundBusMessage& bus_message,
                                            const BridgeSettings& settings) {
  const auto body = WB_TRY(read_all(*bus_message.body.open(), settings.max_message_bytes));
  auto owner = make_amqp_message();
  auto* message = owner.get();
  const auto id = "ID:" + bus_message.delivery_ref.message.text();
  const auto correlation = get_correlation_id(bus_message);
  pn_message_set_durable(message, true);
  pn_message_set_id(message, {PN_STRING, {.as_bytes = to_pn_bytes(id)}});
  pn_message_set_correlation_id(message, {PN_STRING, {.as_bytes = to_pn_bytes(correlation)}});
  pn_message_set_creation_time(message, get_wall_time().time_since_epoch() / Duration(1));
  pn_message_set_expiry_time(message, compute_expiry_ms(settings));
  if (std::in_range<pn_millis_t>(settings.time_to_live.count()))
    pn_message_set_ttl(message, settings.time_to_live.count());
  auto* properties = pn_message_properties(message);
  pn_data_put_map(properties);
  pn_data_enter(properties);
  for (const auto& [name, value] : bus_message.fields) {
    pn_data_put_string(properties, to_pn_bytes(name));
    pn_data_put_string(properties, to_pn_bytes(value));
  }
  pn_data_exit(properties);
  const bool is_text = is_text_message(settings, body);
  // With `inferred` set, Proton encodes a binary body as a data section.
  pn_message_set_inferred(message, !is_text);
  (is_text ? pn_data_put_string : pn_data_put_binary)(pn_message_body(message), to_pn_bytes(body));
  return owner;
}

}  // namespace waybill::jms
