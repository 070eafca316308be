#include "tests/bench/api.hpp"

#include <fmt/core.h>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <set>

#include "gateway/base/limits.hpp"
#include "tests/bench/measure.hpp"

namespace waybill::bench {
namespace {

namespace json = boost::json;

std::string json_to_string(const json::value& value) { return std::string(value.as_string()); }

}  // namespace

ApiClient::ApiClient(const Gateway& gateway)
    : connection_(gateway.get_private_url()),
      headers_{{"Authorization", "Bearer " + gateway.get_admin_token()}} {}

HttpResponse ApiClient::call(std::string_view method, const std::string& target, const Stream& body,
                             HttpConnection::BodyMode body_mode) {
  const auto request_header = connection_.format_request_header(method, target, headers_, body.size);
  auto response =
      body.size > limits::chunk_bytes
          ? connection_.send_request(request_header, body, body_mode)
          : connection_.send_request(request_header + value_or_throw(read_all(*body.open(), body.size)), {},
                                     body_mode);
  if (response.status / 100 != 2)
    check(false, fmt::format("{} {}: {} {}", method, target, response.status, response.body));
  return response;
}

void ApiClient::register_listener(const std::string& listener, const std::string& subject) {
  call("PUT", "/v1/listeners/" + listener, Stream::of(json::serialize(json::object{{"subject", subject}})));
}

void ApiClient::publish(const std::string& subject, const std::string& query, const Stream& payload) {
  call("POST", "/v1/subjects/" + subject + "?" + query, payload);
}

std::vector<PulledMessage> ApiClient::pull(const std::string& listener, std::size_t max_messages) {
  const auto response =
      call("POST", fmt::format("/v1/listeners/{}/pull?wait=2m&lease=5m&max={}", listener, max_messages));
  const auto parsed = json::parse(response.body);
  std::vector<PulledMessage> messages;
  for (const auto& entry : parsed.at("messages").as_array()) {
    auto& message = messages.emplace_back();
    message.delivery_token = json_to_string(entry.at("delivery"));
    message.size = entry.at("size").as_int64();
    for (const auto& field : entry.at("fields").as_object())
      message.fields.add(field.key(), json_to_string(field.value()));
    if (const auto* url = entry.as_object().if_contains("payloadUrl")) {
      check(call("GET", json_to_string(*url), {}, HttpConnection::BodyMode::count_only).body_bytes ==
                message.size,
            "a payload was cut short");
    }
  }
  check(!messages.empty(), "nothing came for two minutes");
  return messages;
}

void ApiClient::confirm(const std::string& listener, const std::vector<PulledMessage>& messages) {
  json::array deliveries;
  for (const auto& message : messages) deliveries.emplace_back(message.delivery_token);
  const auto response = call("POST", "/v1/listeners/" + listener + "/confirm",
                             Stream::of(json::serialize(json::object{{"deliveries", deliveries}})));
  check(json::parse(response.body).at("confirmed").as_int64() == std::ssize(messages),
        "a confirmation was stale");
}

std::size_t ApiClient::get_backlog_count(const std::string& listener) {
  return json::parse(call("GET", "/v1/listeners/" + listener).body).at("backlog").as_int64();
}

void ApiClient::consume(const std::string& listener, std::size_t message_count,
                        const std::function<void(const PulledMessage&)>& on_message) {
  while (message_count > 0) {
    const auto messages = pull(listener, std::min<std::size_t>(message_count, limits::max_pull_messages));
    for (const auto& message : messages) on_message(message);
    confirm(listener, messages);
    message_count -= messages.size();
  }
}

void check_success(const PulledMessage& outcome) {
  const auto& fields = outcome.fields;
  check(fields.get("statusCode") == "200",
        "a request failed: " + fields.get("statusMsg") + " " + fields.get("details"));
}

double measure_message_flow(const Gateway& source_gateway, const std::string& subject,
                            const std::string& query, const Gateway& target_gateway,
                            const std::string& listener, std::size_t message_count,
                            std::size_t document_bytes, std::size_t suffix_count) {
  constexpr std::size_t publisher_count = 32;
  static std::size_t next_order = 0;
  const auto first_order = std::exchange(next_order, next_order + message_count);
  std::vector<Stream> documents;
  while (documents.size() < message_count)
    documents.push_back(make_order_document(document_bytes, first_order + documents.size()));
  std::vector<ApiClient> clients(publisher_count, ApiClient(source_gateway));
  std::set<std::string> seen_transaction_ids;

  const auto publish = [&](std::size_t thread_index, std::size_t index) {
    clients[thread_index].publish(subject,
                                  fmt::format("transactionID=PO-{}&{}{}", first_order + index, query,
                                              suffix_count > 0 ? std::to_string(index % suffix_count) : ""),
                                  documents[index]);
  };
  const auto on_message = [&](const PulledMessage& message) {
    message.fields.find("statusCode") ? check_success(message)
                                      : check(message.size == document_bytes, "a document changed its size");
    check(seen_transaction_ids.insert(message.fields.get("transactionID")).second, "a document came twice");
  };
  return measure_seconds([&] {
    run_on_threads(2, [&](std::size_t role) {
      role == 0 ? parallel_for(publisher_count, message_count, publish)
                : ApiClient(target_gateway).consume(listener, message_count, on_message);
    });
  });
}

}  // namespace waybill::bench
