#pragma once

#include <boost/json/object.hpp>

#include "transports/nats/connection.hpp"

namespace waybill::nats {

namespace json = boost::json;

// The metadata that JetStream encodes in the reply subject of a delivered message.
struct MessageMetadata {
  std::int64_t delivery_count = 0;
  std::int64_t sequence = 0;
  std::int64_t stored_at_ns = 0;

  static std::optional<MessageMetadata> parse(const NatsMessage& message);
};

// One stream, accessed through JetStream's JSON API.
class JetStream {
 public:
  // Creates WAYBILL_<direction>_<root> for `suffixes`. The configuration of an existing stream is not
  // changed.
  static Result<JetStream> open(const BridgeSettings& settings, std::string_view direction,
                                std::span<const Suffix> suffixes, json::object config);

  // `operation` is an API name such as CONSUMER.INFO. In the subject, `consumer` follows the stream's name.
  Result<json::object> call_api(std::string_view operation, const json::object& body = {},
                                std::string_view consumer = "");
  std::string make_api_subject(std::string_view operation, std::string_view consumer = "") const;
  // Creates a consumer with explicit acknowledgment of each message.
  Status create_durable_consumer(const std::string& consumer, json::object config);
  // Returns _WAYBILL.<stream>.<purpose>.
  std::string make_internal_subject(std::string_view purpose) const;

  Connection connection;
  std::string name;
};

std::string make_stream_name(std::string_view direction, const std::string& root);
// Returns JetStream's response, or its error: Code::not_found for a missing stream, consumer or message.
Result<json::object> parse_api_response(const NatsMessage& message);
// Members are found by JSON pointer, and a missing one is zero or empty.
std::int64_t get_int64_at(const json::object& object, std::string_view pointer);
std::string get_string_at(const json::object& object, std::string_view pointer);
const json::value* find_value_at(const json::object& object, std::string_view pointer);
std::int64_t to_nanoseconds(Duration duration);

Result<std::unique_ptr<BusConsumer>> open_consumer(const BridgeSettings& settings);
Result<std::unique_ptr<BusProducer>> open_producer(const BridgeSettings& settings);

}  // namespace waybill::nats
