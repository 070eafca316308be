#include "transports/nats/jetstream.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

namespace waybill::nats {

std::optional<MessageMetadata> MessageMetadata::parse(const NatsMessage& message) {
  const auto tokens = split(message.reply_subject, '.');
  if (!message.reply_subject.starts_with("$JS.ACK.") || tokens.size() < 9) return std::nullopt;
  // The longer form has a domain and an account before the stream.
  const std::size_t first_index = tokens.size() == 9 ? 4 : 6;
  const auto parse_token = [&](std::size_t index) {
    return index < tokens.size() ? parse_integer(tokens[index]).value_or(0) : 0;
  };
  return MessageMetadata{parse_token(first_index), parse_token(first_index + 1),
                         parse_token(first_index + 3)};
}

Result<JetStream> JetStream::open(const BridgeSettings& settings, std::string_view direction,
                                  std::span<const Suffix> suffixes, json::object config) {
  auto connection = WB_TRY(Connection::open(settings));
  JetStream stream{std::move(connection), make_stream_name(direction, settings.subject_prefix)};
  const auto stream_info = stream.call_api("STREAM.INFO");
  if (stream_info) return stream;
  if (stream_info.error().code != Code::not_found) return std::unexpected(stream_info.error());

  json::array subjects{json::string(stream.make_internal_subject("filler"))};
  for (const auto suffix : suffixes)
    subjects.emplace_back(fmt::format("{}.*.{}", settings.subject_prefix, to_string(suffix)));
  config["name"] = stream.name;
  config["subjects"] = std::move(subjects);
  config["storage"] = "file";
  config["discard"] = "new";
  config["num_replicas"] = settings.replica_count == 0 ? 3 : settings.replica_count;
  auto create_response = stream.call_api("STREAM.CREATE", config);
  if (!create_response && settings.replica_count == 0 &&
      create_response.error().code == Code::configuration) {
    config["num_replicas"] = 1;
    create_response = stream.call_api("STREAM.CREATE", config);
  }
  WB_TRY(std::move(create_response));
  return stream;
}

std::string JetStream::make_api_subject(std::string_view operation, std::string_view consumer) const {
  return fmt::format("$JS.API.{}.{}{}{}", operation, name, consumer.empty() ? "" : ".", consumer);
}

std::string JetStream::make_internal_subject(std::string_view purpose) const {
  return fmt::format("_WAYBILL.{}.{}", name, purpose);
}

Result<json::object> JetStream::call_api(std::string_view operation, const json::object& body,
                                         std::string_view consumer) {
  return parse_api_response(WB_TRY(connection.send_request(make_api_subject(operation, consumer),
                                                           body.empty() ? "" : json::serialize(body))));
}

Status JetStream::create_durable_consumer(const std::string& consumer, json::object config) {
  config["durable_name"] = consumer;
  config["ack_policy"] = "explicit";
  WB_TRY(call_api("CONSUMER.DURABLE.CREATE", {{"stream_name", name}, {"config", config}}, consumer));
  return {};
}

std::string make_stream_name(std::string_view direction, const std::string& root) {
  auto name = fmt::format("WAYBILL_{}_{}", direction, root);
  std::ranges::replace(name, '.', '_');
  return name;
}

Result<json::object> parse_api_response(const NatsMessage& message) {
  constexpr int replicas_not_supported_code = 10074;
  boost::system::error_code parse_error;
  auto response = json::parse(message.data, parse_error);
  if (!response.is_object())
    return make_transient_error(Code::unavailable, "JetStream answered " + quote(message.data));
  auto& object = response.get_object();
  if (!object.contains("error")) return std::move(object);
  auto code = get_int64_at(object, "/error/code") == 404 ? Code::not_found : Code::unavailable;
  if (get_int64_at(object, "/error/err_code") == replicas_not_supported_code) code = Code::configuration;
  return make_transient_error(
      code, "JetStream: " + escape_unprintable(get_string_at(object, "/error/description")));
}

const json::value* find_value_at(const json::object& object, std::string_view pointer) {
  const json::value* value = nullptr;
  const json::object* parent_object = &object;
  for (const auto key : split(pointer.substr(1), '/')) {
    value = parent_object != nullptr ? parent_object->if_contains(key) : nullptr;
    parent_object = value != nullptr ? value->if_object() : nullptr;
  }
  return value;
}

std::int64_t get_int64_at(const json::object& object, std::string_view pointer) {
  const auto* value = find_value_at(object, pointer);
  return value != nullptr && value->is_int64() ? value->get_int64() : 0;
}

std::string get_string_at(const json::object& object, std::string_view pointer) {
  const auto* value = find_value_at(object, pointer);
  return value != nullptr && value->is_string() ? std::string(value->get_string()) : "";
}

std::int64_t to_nanoseconds(Duration duration) { return std::chrono::nanoseconds(duration).count(); }

}  // namespace waybill::nats
