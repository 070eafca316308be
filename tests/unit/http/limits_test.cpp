#include <sys/resource.h>

#include "tests/unit/http/fixture.hpp"
#include "transports/http/fair_thread_pool.hpp"

namespace waybill::http {
namespace {

using Limits = ServerTest;

std::string repeat_text(std::string_view text, std::size_t repeat_count) {
  std::string result;
  while (repeat_count-- > 0) result += text;
  return result;
}

TEST_F(Limits, RejectsOversizedRequestsImmediately) {
  serve();
  const auto line = "A: " + std::string(1000, 'b') + "\r\n";
  EXPECT_CONTAINS(send(make_post_header(0, repeat_text(line, 64)))->read_message(), "HTTP/1.1 200");
  EXPECT_CONTAINS(send(make_post_header(0, repeat_text(line, 66)))->read_to_end(), "limit of 64 KiB");
  EXPECT_CONTAINS(send(make_post_header(0, repeat_text("A: b\r\n", 300)))->read_to_end(), "HTTP/1.1 431");
  EXPECT_CONTAINS(send(repeat_text("\r\n", 40'000))->read_to_end(), "HTTP/1.1 431");
  EXPECT_CONTAINS(send("GET /?" + repeat_text("a&", 2000) + " HTTP/1.1\r\n\r\n")->read_to_end(),
                  "HTTP/1.1 414");
  EXPECT_CONTAINS(send(make_post_header(limits::max_http_body_bytes + 1))->read_to_end(), "HTTP/1.1 413");
  const std::string chunked = "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
  EXPECT_CONTAINS(send(chunked + "ffffffffff\r\n")->read_to_end(), "HTTP/1.1 413");
  EXPECT_CONTAINS(send(chunked + "1;" + std::string(70'000, 'x'))->read_to_end(), "HTTP/1.1 431");
}

TEST_F(Limits, TimeoutsCloseIdleConnections) {
  options.limits.header_timeout = 1s;
  options.limits.idle_timeout = options.limits.io_timeout = 100ms;
  serve();
  const auto without_data = send("");
  const auto partial_header = send("GET / HT");
  const auto partial_small_body = send(make_post_header(10) + "a");
  const auto partial_large_body = send(make_post_header(limits::mib) + "a");
  const auto idle = send(simple_get);
  EXPECT_EQ(without_data->read_to_end(), "");
  EXPECT_CONTAINS(partial_header->read_to_end(), "HTTP/1.1 408");
  EXPECT_CONTAINS(partial_small_body->read_to_end(), "too slowly after 1 of 10 bytes");
  EXPECT_CONTAINS(partial_large_body->read_to_end(), "too slowly after 1 of 1048576 bytes");
  EXPECT_CONTAINS(idle->read_to_end(), "Connection: keep-alive");
}

TEST_F(Limits, MinimumTransferRateClosesSlowConnections) {
  options.limits.io_timeout = 200ms;
  serve();
  for (const std::size_t size : {10'000, 1'000'000}) {
    const auto connection = send(make_post_header(size));
    const std::jthread slow_sender([&](const std::stop_token& stop) {
      while (!stop.stop_requested() && connection->send("x")) std::this_thread::sleep_for(20ms);
    });
    EXPECT_CONTAINS(connection->read_message(), "it came too slowly");
  }
}

TEST_F(Limits, EnforcesConnectionQuotaPerClient) {
  options.limits.max_connections = 8;
  serve();
  std::vector<std::unique_ptr<RawSocket>> connections;
  while (connections.size() < 6) {
    connections.push_back(send(simple_get));
    EXPECT_CONTAINS(connections.back()->read_message(), "HTTP/1.1 200");
  }
  EXPECT_EQ(send(simple_get)->read_to_end(), "");
  EXPECT_CONTAINS(send(simple_get, "127.0.0.2")->read_message(), "HTTP/1.1 200");
}

TEST_F(Limits, EnforcesUploadQuotaPerClient) {
  options.limits.max_uploads = 4;
  serve();
  const auto upload = make_post_header(limits::mib, "Expect: 100-continue\r\n");
  std::vector<std::unique_ptr<RawSocket>> stalled;
  while (stalled.size() < 3) {
    stalled.push_back(send(upload));
    EXPECT_CONTAINS(stalled.back()->read_message(), "100 Continue");
  }
  EXPECT_CONTAINS(send(upload)->read_message(), "Retry-After");
  EXPECT_CONTAINS(send(upload, "127.0.0.2")->read_message(), "100 Continue");
  EXPECT_CONTAINS(send(make_post_header(2) + "hi")->read_message(), "HTTP/1.1 200");
}

TEST(FairThreadPool, SchedulesClientsRoundRobin) {
  std::promise<void> started;
  std::promise<void> resume;
  std::string execution_order;
  FairThreadPool pool(1);
  pool.post("flood", [&] {
    started.set_value();
    resume.get_future().wait();
  });
  started.get_future().wait();
  for (const char name : std::string("aaaabbc")) pool.post({name}, [&, name] { execution_order += name; });
  resume.set_value();
  pool.drain();
  EXPECT_EQ(execution_order, "abcabaa");
}

TEST_F(Limits, RecoversFromFileDescriptorExhaustion) {
  serve();
  EXPECT_EQ(fetch_body(), "");
  rlimit original_limit{};
  getrlimit(RLIMIT_NOFILE, &original_limit);
  // Leaves one file descriptor for the client's socket, and none for the server to accept the connection.
  const rlimit reduced_limit{static_cast<rlim_t>(RawSocket::listen()->socket()) + 1, original_limit.rlim_max};
  setrlimit(RLIMIT_NOFILE, &reduced_limit);
  const auto connection = send(simple_get);
  std::this_thread::sleep_for(100ms);
  setrlimit(RLIMIT_NOFILE, &original_limit);
  EXPECT_CONTAINS(connection->read_message(), "HTTP/1.1 200");
}

TEST_F(Limits, ReportsPortInUseAndRebindsReleasedPort) {
  serve();
  EXPECT_CONTAINS(send("GET / HTTP/1.0\r\n\r\n")->read_to_end(), "HTTP/1.1 200");
  options.listen_settings.port = server->get_port();
  EXPECT_EQ(Server::bind(options).error().message,
            "cannot listen on 127.0.0.1:" + std::to_string(server->get_port()) + ": Address already in use");
  server.reset();
  EXPECT_TRUE(Server::bind(options));
}

}  // namespace
}  // namespace waybill::http
