#include <gtest/gtest.h>
#include <netinet/tcp.h>
#include <rapidcheck/gtest.h>

#include "tests/unit/http/fixture.hpp"

namespace waybill::http {
namespace {

using Requests = ServerTest;

void describe_request(const HttpRequest& request, ResponseWriterRef writer) {
  auto text = request.method + " " + request.path + " from " + request.peer;
  for (const auto& [name, value] : request.query) text.append(" ?").append(name).append("=").append(value);
  for (const auto& [name, value] : request.headers) text.append(" [").append(name).append("|" + value + "]");
  writer->respond({200, {}, Stream::of(text + " " + read_all(*request.body, 1000).value())});
}

TEST_F(Requests, AreDecodedAndUnfolded) {
  serve(describe_request);
  EXPECT_CONTAINS(
      send("PUT /a%20b+c/>?x=1+2&&y=%2B%26=&z HTTP/1.1\r\nAS2-To: one\r\n\t two\r\n\r\n")->read_message(),
      "\r\n\r\nPUT /a b+c/> from 127.0.0.1 ?x=1 2 ?y=+&= ?z= [AS2-To|one two] ");
  EXPECT_CONTAINS(send("GET http://example:80/as2?u=a://b HTTP/1.1\r\n\r\n")->read_message(),
                  "GET /as2 from 127.0.0.1 ?u=a://b");
}

TEST_F(Requests, OfEverySizeAreEchoedOnOneConnection) {
  serve();
  const auto connection = send("");
  for (const std::size_t size : {0, 1, 40'000, 262'144, 262'145, 9'000'000, 5}) {
    const auto body = make_test_body(size);
    connection->send(make_post_header(size) + body);
    EXPECT_TRUE(connection->read_message().ends_with("Connection: keep-alive\r\n\r\n" + body)) << size;
  }
}

TEST_F(Requests, MayBeChunkedAndLarge) {
  serve();
  const auto connection = send("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n");
  std::string body;
  for (int count = 0; count < 20; ++count) {
    body += make_test_body(0x10000);
    connection->send("10000;name=value\r\n" + make_test_body(0x10000) + "\r\n");
  }
  connection->send("0\r\n\r\n");
  EXPECT_TRUE(connection->read_message().ends_with("\r\n\r\n" + body));
}

RC_GTEST_FIXTURE_PROP(Requests, ParseIdenticallyWithAnyChunkSizes, ()) {
  serve(describe_request);
  const std::string chunked = "POST /c HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
  const auto bytes = "POST /a HTTP/1.1\r\nA: b\r\n c\r\nContent-Length: 2\r\n\r\nhi\r\n" + chunked +
                     "2\r\nab\r\n1\r\nc\r\n0\r\nTrailer: x\r\n\r\n" + chunked + "0\r\n\r\n";
  const auto connection = send("");
  const int enabled = 1;
  setsockopt(connection->socket(), IPPROTO_TCP, TCP_NODELAY, &enabled, sizeof enabled);
  for (std::string_view remaining = bytes; !remaining.empty(); std::this_thread::sleep_for(50us)) {
    const auto chunk = remaining.substr(0, *rc::gen::inRange<std::size_t>(1, 40));
    connection->send(chunk);
    remaining.remove_prefix(chunk.size());
  }
  RC_ASSERT(connection->read_message().ends_with("POST /a from 127.0.0.1 [A|b c] [Content-Length|2] hi"));
  RC_ASSERT(connection->read_message().ends_with("POST /c from 127.0.0.1 [Transfer-Encoding|chunked] abc"));
  RC_ASSERT(connection->read_message().ends_with("POST /c from 127.0.0.1 [Transfer-Encoding|chunked] "));
}

TEST_F(Requests, MayBePipelined) {
  serve();
  const auto connection =
      send(make_post_header(3) + "one" + make_post_header(3) + "two" + "GET / HTTP/1.0\r\n\r\n");
  EXPECT_TRUE(connection->read_message().ends_with("one"));
  EXPECT_TRUE(connection->read_message().ends_with("two"));
  EXPECT_TRUE(connection->read_to_end().ends_with("Connection: close\r\n\r\n"));
}

TEST_F(Requests, Receive100Continue) {
  serve();
  for (const std::size_t size : {5, 300'000}) {
    const auto connection = send(make_post_header(size, "Expect: 100-Continue\r\n"));
    EXPECT_EQ(connection->read_message(), "HTTP/1.1 100 Continue\r\n\r\n");
    connection->send(make_test_body(size));
    EXPECT_TRUE(connection->read_message().ends_with(make_test_body(size)));
  }
}

TEST_F(Requests, CanBeRejectedBeforeBodyIsRead) {
  serve([](const HttpRequest&, ResponseWriterRef writer) { writer->respond({401, {}, Stream::of("who?")}); });
  EXPECT_TRUE(send(make_post_header(limits::gib, "Expect: 100-continue\r\n"))
                  ->read_to_end()
                  .starts_with("HTTP/1.1 401"));

  const auto body = make_test_body(30 * limits::mib);
  const auto writes_before_reading = send(make_post_header(body.size()));
  EXPECT_TRUE(writes_before_reading->send(body));
  EXPECT_CONTAINS(writes_before_reading->read_to_end(), "Connection: close\r\n\r\nwho?");

  client_request.body = Stream::of(body);
  EXPECT_EQ(fetch_body(), "who?");
}

TEST_F(Requests, WithIncompleteBodyAreReportedAsTruncated) {
  serve();
  for (const std::size_t size : {10, 1'000'000}) {
    const auto connection = send(make_post_header(size) + "abc");
    connection->shutdown_send();
    EXPECT_CONTAINS(
        connection->read_to_end(),
        "719 the body is truncated: the connection was closed after 3 of " + std::to_string(size) + " bytes");
  }
}

TEST_F(Requests, ThatAreMalformedGet400WithReason) {
  serve();
  const std::string chunked = "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"\x16\x03\x01 hello", "bad method"},
      {"GET / HTTP/2.0\r\n\r\n", "bad version"},
      {"GET / HTTP/1.1\r\nA b: c\r\n\r\n", "bad field"},
      {"GET /100% HTTP/1.1\r\n\r\n", "%25"},
      {"GET /?a=%-1 HTTP/1.1\r\n\r\n", "%25"},
      {"POST / HTTP/1.1\r\nContent-Length: -1\r\n\r\n", "bad Content-Length"},
      {make_post_header(1, "Content-Length: 2\r\n"), "multiple Content-Length"},
      {make_post_header(1, "Transfer-Encoding: gzip\r\n"), "Transfer-Encoding"},
      {chunked + "Content-Length: 1\r\n\r\n", "bad Content-Length"},
      {chunked + "\r\nxyz\r\n", "bad chunk"},
  };
  for (const auto& [request, expected_error] : cases) {
    const auto response = send(request)->read_to_end();
    EXPECT_CONTAINS(response, "HTTP/1.1 400 Bad Request");
    EXPECT_CONTAINS(response, expected_error);
  }
}

}  // namespace
}  // namespace waybill::http
