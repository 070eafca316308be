#pragma once

#include "tests/bench/gateway.hpp"
#include "tests/bench/http_connection.hpp"

namespace waybill::bench {

struct PulledMessage {
  std::string delivery_token;
  Fields fields;
  std::uint64_t size = 0;
};

// A private process with one connection to a gateway's API. Throws on any non-2xx response. Not thread-safe.
class ApiClient {
 public:
  explicit ApiClient(const Gateway& gateway);

  std::string get(const std::string& target) { return call("GET", target).body; }
  void register_listener(const std::string& listener, const std::string& subject);
  // `query` is sent without encoding.
  void publish(const std::string& subject, const std::string& query, const Stream& payload);
  // Waits for at least one message, and downloads the payloads that are not inline in the response.
  std::vector<PulledMessage> pull(const std::string& listener, std::size_t max_messages = 100);
  void confirm(const std::string& listener, const std::vector<PulledMessage>& messages);
  std::size_t get_backlog_count(const std::string& listener);

  // Pulls and confirms `message_count` messages, and calls `on_message` for each.
  void consume(const std::string& listener, std::size_t message_count,
               const std::function<void(const PulledMessage&)>& on_message);

 private:
  HttpResponse call(std::string_view method, const std::string& target, const Stream& body = {},
                    HttpConnection::BodyMode body_mode = HttpConnection::BodyMode::store);

  HttpConnection connection_;
  Fields headers_;
};

// Throws unless this INITIATOR.RESPONSE reports success.
void check_success(const PulledMessage& outcome);

// Returns the seconds that 32 connections to `source_gateway` take to publish `message_count` distinct
// documents, until `listener` on `target_gateway` has confirmed all of them. A nonzero `suffix_count` appends
// the message index modulo `suffix_count` to `query`.
double measure_message_flow(const Gateway& source_gateway, const std::string& subject,
                            const std::string& query, const Gateway& target_gateway,
                            const std::string& listener, std::size_t message_count,
                            std::size_t document_bytes, std::size_t suffix_count = 0);

}  // namespace waybill::bench
