#include "gateway/client/gateway.hpp"

#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <cstdlib>
#include <thread>

#include "gateway/base/id.hpp"
#include "gateway/client/address.hpp"
#include "gateway/client/json.hpp"
#include "gateway/client/limits.hpp"
#include "gateway/model/field_names.hpp"
#include "transports/curl/http_client.hpp"

namespace waybill::client {
namespace {

std::string get_environment_variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing here changes it
  return value ? value : "";
}

std::string describe_problem(const json::object& problem) {
  auto text = escape_unprintable(get_string(problem, "detail"));
  for (const json::object& item : get_objects(problem, "problems")) {
    const auto remedy = get_string(item, "remedy");
    text += "\n  " + escape_unprintable(get_string(item, "message") + (remedy.empty() ? "" : "; " + remedy));
  }
  return text;
}

Duration get_retry_delay(int attempt, const Result<HttpClientResponse>& response) {
  const auto retry_after_seconds =
      response ? parse_integer(response->headers.get("Retry-After")) : std::nullopt;
  if (retry_after_seconds && *retry_after_seconds > 0) {
    return std::chrono::seconds(
        std::min(*retry_after_seconds, std::chrono::seconds(limits::max_pull_wait).count()));
  }
  return compute_backoff(limits::min_client_reconnect_delay, limits::max_client_reconnect_delay, attempt);
}

}  // namespace

Connection Connection::from_environment() {
  return {.url = get_environment_variable("WAYBILL_URL"), .token = get_environment_variable("WAYBILL_TOKEN")};
}

CallOptions make_retry_options(Duration timeout) {
  return {.on_retry = [timeout, deadline = std::optional<Time>()](const Error&, Duration delay) mutable {
    if (!deadline) deadline = now() + timeout;
    if (now() + delay > *deadline) return false;
    std::this_thread::sleep_for(delay);
    return true;
  }};
}

Result<Gateway> Gateway::at(Connection connection) {
  connection.url = std::string(trim(connection.url));
  connection.token = std::string(trim(connection.token));
  if (!connection.url.starts_with("http://") && !connection.url.starts_with("https://")) {
    return fail(Code::configuration, "the gateway's URL (WAYBILL_URL) must start with http:// or https://");
  }
  while (connection.url.ends_with('/')) connection.url.pop_back();
  if (connection.token.empty() || !is_printable(connection.token)) {
    return fail(Code::configuration, "the gateway's token (WAYBILL_TOKEN) is missing, or is not one line");
  }
  Gateway gateway;
  gateway.connection_ = std::make_shared<Connection>(std::move(connection));
  gateway.http_client_ = curl::make_http_client();
  return gateway;
}

HttpClientRequest Gateway::make_http_request(const Call& call, const CallOptions& call_options) const {
  HttpClientRequest http_request{.method = call.method,
                                 .endpoint = {.url = connection_->url + call.path,
                                              .trusted_certificates = connection_->trust,
                                              .bearer_token = connection_->token,
                                              .timeout = call_options.idle_timeout},
                                 .query = call.query,
                                 .body = call.body,
                                 .on_progress = call_options.on_progress};
  http_request.headers.set_unless_empty("Content-Type", call.content_type);
  return http_request;
}

Error Gateway::make_response_error(int status, std::string_view body) const {
  const bool is_transient = status == 429 || (status >= 502 && status <= 504);
  const auto problem = parse_object(body);
  if (!problem || !problem->contains("statusCode")) {
    return {Code::no_http_response,
            escape_unprintable(connection_->url) + " answered HTTP " + std::to_string(status) +
                ", and not as a gateway's private port does: " + quote(trim(body)),
            is_transient};
  }
  return {static_cast<Code>(get_integer(*problem, "statusCode")), describe_problem(*problem), is_transient};
}

Result<std::string> Gateway::call(const Call& call, const CallOptions& call_options) const {
  const auto http_request = make_http_request(call, call_options);
  auto on_retry = call_options.on_retry;
  for (int attempt = 1;; ++attempt) {
    StringSink body;
    const auto response = http_client_->send_request(http_request, body);
    if (response && response->status / 100 == 2) return std::move(body.text);
    auto error = response ? make_response_error(response->status, body.text) : response.error();
    if (!response && error.retry) error.message = "no answer from the gateway: " + error.message;
    if (!error.retry || !on_retry || !on_retry(error, get_retry_delay(attempt, response))) {
      return std::unexpected(std::move(error));
    }
  }
}

Result<Accepted> Gateway::publish(Message message, const CallOptions& call_options) const {
  auto prepared_message = WB_TRY(prepare_for_publish(std::move(message)));
  const Call request{.method = "POST",
                     .path = "/v1/subjects/" + percent_encode(prepared_message.subject),
                     .query = std::move(prepared_message.fields),
                     .body = std::move(prepared_message.payload)};
  const auto response = WB_TRY(call_api(*this, request, call_options));
  if (!response.contains("conversation")) {
    return fail(Code::no_http_response,
                escape_unprintable(connection_->url) + " did not answer as a gateway does");
  }
  return Accepted{get_string(response, "conversation"), get_string(response, "transactionID"),
                  get_string(response, "duplicate") == "true"};
}

Result<Installation> Gateway::installation(const CallOptions& call_options) const {
  const auto node = WB_TRY(call_api(*this, {.path = "/v1/node"}, call_options));
  return Installation(get_string(node, "prefix"), get_string(node, "installation"));
}

std::string percent_encode(std::string_view text) {
  return boost::urls::encode(text, boost::urls::unreserved_chars);
}

Result<Message> prepare_for_publish(Message message) {
  if (message.fields.get(field::transaction).empty()) {
    message.fields.set(field::transaction, Id::make().text());
  }
  message.subject = WB_TRY(resolve_subject(message.subject, message.fields));
  message.fields = WB_TRY(field::normalise(message.fields));
  if (message.payload.size > limits::max_document_bytes) {
    return fail(Code::too_large, "the payload is larger than the limit of " +
                                     std::to_string(limits::max_document_bytes) + " bytes");
  }
  return message;
}

}  // namespace waybill::client
