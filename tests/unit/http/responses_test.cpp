#include "tests/unit/http/fixture.hpp"

namespace waybill::http {
namespace {

using Responses = ServerTest;

bool respond_and_wait(ResponseWriter& writer, HttpResponse response) {
  auto written = std::make_shared<std::promise<bool>>();
  writer.respond(std::move(response), [written](bool is_complete) { written->set_value(is_complete); });
  return written->get_future().get();
}

TEST_F(Responses, SanitizeLineBreaksInHeaderValues) {
  serve([](const HttpRequest&, ResponseWriterRef response_writer) {
    response_writer->respond(
        {200, {{"A", "b\r\nSet-Cookie: c"}, {"content-length", "99"}, {"Date", "today"}}});
  });
  EXPECT_EQ(send(simple_get)->read_message(),
            "HTTP/1.1 200 OK\r\nA: b  Set-Cookie: c\r\nDate: today\r\nContent-Length: 0\r\n"
            "Connection: keep-alive\r\n\r\n");
}

TEST_F(Responses, ToHeadOrWithStatus204HaveNoBody) {
  serve([](const HttpRequest& request, ResponseWriterRef response_writer) {
    response_writer->respond({request.method == "HEAD" ? 200 : 204, {}, Stream::of("body")});
  });
  const auto connection = send("HEAD / HTTP/1.1\r\n\r\nGET / HTTP/1.0\r\n\r\n");
  EXPECT_CONTAINS(connection->read_until("\r\n\r\n"), " GMT\r\nContent-Length: 4\r\n");
  const auto remaining = connection->read_to_end();
  EXPECT_TRUE(remaining.starts_with("HTTP/1.1 204") &&
              remaining.ends_with(" GMT\r\nConnection: close\r\n\r\n"))
      << remaining;
}

TEST_F(Responses, HaveStatus500IfHandlerFails) {
  serve([](const HttpRequest& request, ResponseWriterRef response_writer) {
    if (request.path == "/throw") throw std::runtime_error("a bug");
    if (request.path == "/unreadable") response_writer->respond({200, {}, make_failing_stream(10)});
  });
  const auto connection = send("");
  for (const std::string path : {"/throw", "/drop", "/unreadable"}) {
    connection->send("GET " + path + " HTTP/1.1\r\n\r\n");
    EXPECT_CONTAINS(connection->read_message(), "HTTP/1.1 500");
  }
}

TEST_F(Responses, CloseConnectionIfBodyStreamFails) {
  serve([](const HttpRequest&, ResponseWriterRef response_writer) {
    response_writer->respond({200, {}, make_failing_stream(limits::mib)});
  });
  EXPECT_CONTAINS(fetch_body(), "receiving from 127.0.0.1");
}

TEST_F(Responses, CanBeDeferredWithoutBlockingAThread) {
  constexpr std::size_t request_count = 3 * limits::max_http_handler_threads;
  std::mutex mutex;
  std::vector<std::shared_ptr<ResponseWriter>> captured;
  serve([&](const HttpRequest&, ResponseWriterRef response_writer) {
    const std::scoped_lock lock(mutex);
    captured.push_back(response_writer);
    if (captured.size() < request_count) return;
    for (const auto& writer : captured) writer->respond({202});
  });
  std::vector<std::unique_ptr<RawSocket>> connections;
  while (connections.size() < request_count) connections.push_back(send(simple_get));
  for (const auto& connection : connections) EXPECT_CONTAINS(connection->read_message(), "HTTP/1.1 202");
  server.reset();
}

TEST_F(Responses, AreReportedWrittenOnce) {
  auto captured = serve_and_capture_writer();
  const auto connection = send(simple_get);
  const auto writer = captured.get();
  EXPECT_FALSE(writer->is_disconnected());
  EXPECT_TRUE(respond_and_wait(*writer, {201}));
  EXPECT_FALSE(respond_and_wait(*writer, {202}));
  EXPECT_CONTAINS(connection->read_message(), "HTTP/1.1 201");
}

TEST_F(Responses, DetectClientDisconnect) {
  auto captured = serve_and_capture_writer();
  send(simple_get).reset();
  const auto writer = captured.get();
  for (int attempt_count = 0; attempt_count < 1000 && !writer->is_disconnected(); ++attempt_count)
    std::this_thread::sleep_for(10ms);
  EXPECT_TRUE(writer->is_disconnected());
  EXPECT_FALSE(respond_and_wait(*writer, {200}));
}

TEST_F(Responses, AreSafeAfterServerDestruction) {
  auto captured = serve_and_capture_writer();
  const auto connection = send(simple_get);
  const auto writer = captured.get();
  server.reset();
  EXPECT_EQ(connection->read_to_end(), "");
  EXPECT_TRUE(writer->is_disconnected());
  EXPECT_FALSE(respond_and_wait(*writer, {200}));
}

TEST_F(Responses, InProgressCompleteDuringShutdown) {
  auto captured = serve_and_capture_writer();
  const auto idle = send("");
  const auto busy = send(simple_get);
  const auto writer = captured.get();
  const std::jthread stop_thread([&] { server->stop(1min); });
  EXPECT_EQ(idle->read_to_end(), "");
  writer->respond({200, {}, Stream::of("late")});
  EXPECT_CONTAINS(busy->read_to_end(), "Connection: close\r\n\r\nlate");
}

TEST_F(Responses, AreAbortedByShutdownWhileHandlerReadsBody) {
  serve();
  const auto connection = send(make_post_header(limits::mib, "Expect: 100-continue\r\n"));
  EXPECT_CONTAINS(connection->read_message(), "100 Continue");
  server->stop(10ms);
  EXPECT_EQ(connection->read_to_end(), "");
}

TEST_F(Responses, TolerateClientThatPausesReading) {
  auto captured = serve_and_capture_writer();
  const auto connection = send(simple_get);
  const auto body = make_test_body(20 * limits::mib);
  captured.get()->respond({200, {}, Stream::of(body)});
  std::this_thread::sleep_for(100ms);
  EXPECT_TRUE(connection->read_message().ends_with(body));
}

TEST_F(Responses, TimeOutIfClientStopsReading) {
  options.limits.header_timeout = 1s;
  options.limits.io_timeout = 100ms;
  auto captured = serve_and_capture_writer();
  const auto connection = send(simple_get);
  EXPECT_FALSE(respond_and_wait(*captured.get(), {200, {}, Stream::of(make_test_body(20 * limits::mib))}));
}

}  // namespace
}  // namespace waybill::http
