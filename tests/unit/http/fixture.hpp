#pragma once

#include <gtest/gtest.h>

#include <future>
#include <thread>

#include "gateway/base/limits.hpp"
#include "gateway/base/strings.hpp"
#include "tests/unit/http/raw_socket.hpp"
#include "transports/curl/http_client.hpp"
#include "transports/http/server.hpp"

#define EXPECT_CONTAINS(text, part) EXPECT_PRED2(::waybill::http::contains_substring, text, part)

namespace waybill::http {

using namespace std::chrono_literals;
using ResponseWriterRef = const std::shared_ptr<ResponseWriter>&;

inline bool contains_substring(const std::string& text, const std::string& part) {
  return text.contains(part);
}

inline std::string make_test_body(std::size_t size) {
  std::string bytes;
  while (bytes.size() < size) bytes += std::to_string(bytes.size()) + std::string(997, '\0');
  return bytes.substr(0, size);
}

inline std::string make_post_header(std::size_t size, const std::string& extra_headers = "") {
  return "POST / HTTP/1.1\r\n" + extra_headers + "Content-Length: " + std::to_string(size) + "\r\n\r\n";
}

inline constexpr std::string_view simple_get = "GET / HTTP/1.1\r\n\r\n";

// Responds with the request body, or with status 400 and the error if the body cannot be read.
inline void echo_body(const HttpRequest& request, ResponseWriterRef writer) {
  auto body = read_all(*request.body, 64 * limits::mib);
  if (body) return writer->respond({200, {}, Stream::of(std::move(*body))});
  const auto code = std::to_string(std::to_underlying(body.error().code));
  writer->respond({400, {}, Stream::of(code + " " + body.error().message)});
}

// Returns a stream that yields `readable_bytes` bytes and then fails with Code::storage.
inline Stream make_failing_stream(std::size_t readable_bytes) {
  struct FailingSource final : Source {
    Result<std::string_view> next() override { return fail(Code::storage, "the disk broke"); }
  };
  return Stream::concatenate(
      {Stream::of(make_test_body(readable_bytes)), {1, [] { return std::make_unique<FailingSource>(); }}});
}

class ServerTest : public ::testing::Test {
 public:
  void serve(HttpHandler handler = echo_body) {
    server = Server::bind(options).value();
    server->serve(std::move(handler));
    client_request.endpoint.url = (options.listen_settings.tls ? "https://127.0.0.1:" : "http://127.0.0.1:") +
                                  std::to_string(server->get_port()) + "/";
  }

  // Starts the server with a handler that passes the response writer of a single request to the test.
  std::future<std::shared_ptr<ResponseWriter>> serve_and_capture_writer() {
    auto writer_promise = std::make_shared<std::promise<std::shared_ptr<ResponseWriter>>>();
    serve([writer_promise](const HttpRequest&, ResponseWriterRef writer) {
      writer_promise->set_value(writer);
    });
    return writer_promise->get_future();
  }

  std::unique_ptr<RawSocket> send(std::string_view bytes, const char* source_address = "127.0.0.1") {
    auto connection = RawSocket::connect(server->get_port(), source_address);
    connection->send(bytes);
    return connection;
  }

  // Sends `client_request`. Returns the response body, or the error message.
  std::string fetch_body() {
    StringSink body;
    const auto response = client->send_request(client_request, body);
    return response ? body.text : response.error().message;
  }

  ServerOptions options{.listen_settings = {"127.0.0.1"}};
  std::unique_ptr<Server> server;
  std::unique_ptr<HttpClient> client = curl::make_http_client();
  HttpClientRequest client_request;
};

}  // namespace waybill::http
