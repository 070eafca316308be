#include "tests/unit/http/fixture.hpp"

namespace waybill::http {
namespace {

constexpr std::string_view ok_response = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

// The test thread acts as the server on a raw socket, while the client request runs on another thread.
class ClientTest : public ::testing::Test {
 public:
  ClientTest() { client_request.endpoint.url = "http://" + peer + "/in"; }

  void start_request() {
    pending_response =
        std::async(std::launch::async, [this] { return client->send_request(client_request, *sink); });
  }

  Result<HttpClientResponse> exchange_with_response(std::string_view response) {
    start_request();
    {
      const auto connection = listener->accept();
      raw_request = connection->read_message();
      connection->send(response);
    }
    return pending_response.get();
  }

  std::unique_ptr<RawSocket> listener = RawSocket::listen();
  std::string peer = "127.0.0.1:" + std::to_string(listener->port());
  std::unique_ptr<HttpClient> client = curl::make_http_client();
  HttpClientRequest client_request;
  StringSink body;
  Sink* sink = &body;
  std::string raw_request;
  std::future<Result<HttpClientResponse>> pending_response;
};

TEST_F(ClientTest, SendsOnlyConfiguredHeadersAndBody) {
  client_request.endpoint.url += "?a=1";
  client_request.query = {{"b c", "&#%"}};
  client_request.endpoint.credentials = {"user", "pass:word"};
  client_request.endpoint.headers = {{"X-Lost", "endpoint"}, {"X-Empty", ""}, {"Expect", "100-continue"}};
  client_request.headers = {{"x-lost", "call"}};
  client_request.body = Stream::of(make_test_body(2 * limits::mib));
  ASSERT_TRUE(exchange_with_response(ok_response));
  EXPECT_EQ(raw_request.substr(0, raw_request.find("\r\n\r\n")),
            "POST /in?a=1&b%20c=%26%23%25 HTTP/1.1\r\nHost: " + peer +
                "\r\nAuthorization: Basic dXNlcjpwYXNzOndvcmQ=\r\nAccept: */*\r\nUser-Agent: Waybill\r\n"
                "X-Empty:\r\nx-lost: call\r\nContent-Length: 2097152");
  EXPECT_TRUE(raw_request.ends_with(make_test_body(2 * limits::mib)));
}

TEST_F(ClientTest, ReusesConnectionWithoutPreviousSettings) {
  client_request.endpoint.bearer_token = "secret";
  start_request();
  const auto connection = listener->accept();
  EXPECT_CONTAINS(connection->read_message(), "Authorization: Bearer secret\r\n");
  connection->send(ok_response);
  ASSERT_TRUE(pending_response.get());

  client_request.endpoint.bearer_token.clear();
  client_request.method = "GET";
  start_request();
  EXPECT_EQ(connection->read_message(),
            "GET /in HTTP/1.1\r\nHost: " + peer + "\r\nAccept: */*\r\nUser-Agent: Waybill\r\n\r\n");
  connection->send(ok_response);
  EXPECT_TRUE(pending_response.get());
}

TEST_F(ClientTest, RetriesWhenKeepAliveConnectionIsClosed) {
  client_request.body = Stream::of(make_test_body(limits::mib));
  start_request();
  auto connection = listener->accept();
  const auto first = connection->read_message();
  connection->send(ok_response);
  ASSERT_TRUE(pending_response.get());
  start_request();
  connection->read_message();
  connection.reset();
  connection = listener->accept();
  EXPECT_TRUE(connection->read_message() == first);
  connection->send(ok_response);
  EXPECT_TRUE(pending_response.get());
}

TEST_F(ClientTest, SkipsInterimResponsesUnfoldsHeadersAndReadsUntilClose) {
  const auto response = exchange_with_response(
      "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 102 Processing\r\nEarly: x\r\n\r\n"
      "HTTP/1.0 302 Found\r\nLocation: /other\r\nContent-Type: a;\r\n\tb=c\r\n\r\nthe rest");
  ASSERT_TRUE(response) << response.error().message;
  EXPECT_EQ(response->status, 302);
  EXPECT_EQ(response->headers, (Fields{{"Location", "/other"}, {"Content-Type", "a; b=c"}}));
  EXPECT_EQ(body.text, "the rest");
}

TEST_F(ClientTest, IncompleteResponseErrorNamesStageAndPeer) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "waiting for " + peer + ": the connection was closed without a reply"},
      {"220 an FTP server\r\n", "waiting for " + peer + ": the reply is not in the URL's protocol"},
      {"HTTP/1.1 100 Continue\r\n\r\n", peer},
      {"HTTP/1.1 200 OK\r\nA: b\r\n", "closed within the headers"},
      {"HTTP/1.1 200 OK\r\nA: " + std::string(70'000, 'b') + "\r\n\r\n", "over the limit of 64 KiB"},
      {"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf", "receiving from " + peer},
  };
  for (const auto& [response, expected_error] : cases) {
    const auto error = exchange_with_response(response).error();
    EXPECT_CONTAINS(error.message, expected_error);
    EXPECT_TRUE(error.code == Code::no_http_response && error.retry);
  }
  listener = RawSocket::reserve_port();
  peer = "127.0.0.1:" + std::to_string(listener->port());
  client_request.endpoint.url = "http://" + peer;
  EXPECT_EQ(client->send_request(client_request, body).error().message,
            "connecting to " + peer + ": connection refused");
}

TEST_F(ClientTest, AbortsOnIdleTimeoutOrProgressCallback) {
  client_request.endpoint.timeout = 900ms;
  EXPECT_EQ(client->send_request(client_request, body).error().message,
            "waiting for " + peer + ": silent for 900ms");
  client_request.endpoint.timeout = 1min;
  client_request.body = Stream::of("four");
  client_request.on_progress = [](std::uint64_t sent, std::uint64_t) { return sent < 4; };
  EXPECT_CONTAINS(client->send_request(client_request, body).error().message, "stopped on our side");
}

TEST_F(ClientTest, PropagatesSourceAndSinkErrors) {
  struct FailingSink final : Sink {
    Status write(std::string_view) override { return fail(Code::too_large, "no room"); }
  } failing_sink;
  sink = &failing_sink;
  EXPECT_EQ(exchange_with_response(ok_response).error().message, "no room");
  for (const std::size_t size : {10, 100'000}) {
    client_request.body = make_failing_stream(size);
    EXPECT_EQ(client->send_request(client_request, body).error().code, Code::storage);
    client_request.body = Stream::of(make_test_body(size));
    ++client_request.body.size;
    EXPECT_EQ(client->send_request(client_request, body).error().code, Code::truncated);
  }
}

TEST_F(ClientTest, RejectsUnsupportedSchemesAndInvalidHeaders) {
  for (const auto& header : {Fields{{"A", "b\r\nC: d"}}, Fields{{"A: b\nC", "d"}}}) {
    client_request.headers = header;
    EXPECT_EQ(client->send_request(client_request, body).error().code, Code::bad_request);
  }
  client_request.endpoint.url = "ftp://" + peer;
  EXPECT_EQ(client->send_request(client_request, body).error().message,
            "the URL's scheme is \"ftp\"; it must be https or http");
}

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs while the environment changes.
TEST_F(ClientTest, UsesEndpointProxyAndIgnoresProxyEnvironment) {
  const auto other = RawSocket::listen();
  const auto other_url = "http://127.0.0.1:" + std::to_string(other->port()) + "/";
  setenv("http_proxy", other_url.c_str(), 1);
  unsetenv("no_proxy");
  unsetenv("NO_PROXY");
  EXPECT_TRUE(exchange_with_response(ok_response));
  setenv("no_proxy", "*", 1);
  client_request.endpoint.proxy = "http://" + peer;
  client_request.endpoint.url = other_url;
  EXPECT_TRUE(exchange_with_response(ok_response));
  EXPECT_CONTAINS(raw_request, "POST " + other_url + " HTTP/1.1");
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace
}  // namespace waybill::http
