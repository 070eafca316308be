#include "transports/http/exchange.hpp"

#include <spdlog/spdlog.h>

#include "gateway/base/strings.hpp"
#include "transports/http/connection.hpp"

namespace waybill::http {
namespace {

class RequestBody final : public Source {
 public:
  explicit RequestBody(Exchange& exchange) : exchange_(exchange) {}

  Result<std::string_view> next() override {
    auto& chunk = exchange_.buffered_body;
    if (!std::exchange(has_started_, true) && !chunk.empty()) return chunk;
    chunk.clear();
    if (exchange_.is_streamed && exchange_.body_status)
      exchange_.body_status = exchange_.connection->read_body(chunk);
    WB_TRY(exchange_.body_status);
    return chunk;
  }

 private:
  Exchange& exchange_;
  bool has_started_ = false;
};

class ConnectionResponseWriter final : public ResponseWriter {
 public:
  explicit ConnectionResponseWriter(std::shared_ptr<Connection> connection)
      : connection_(std::move(connection)) {}
  // NOLINTNEXTLINE(bugprone-exception-escape): only running out of memory throws.
  ~ConnectionResponseWriter() override { send_error_if_no_response(); }

  void respond(HttpResponse response, std::function<void(bool)> on_written) override {
    if (!has_responded_.test_and_set())
      return connection_->respond(std::move(response), std::move(on_written));
    if (on_written) on_written(false);
  }
  bool is_disconnected() const override { return connection_->is_disconnected(); }

  void send_error_if_no_response() {
    if (has_responded_.test_and_set()) return;
    connection_->respond(make_plain_response(500, "the gateway failed to answer this request"), {});
  }

 private:
  std::shared_ptr<Connection> connection_;
  std::atomic_flag has_responded_;
};

}  // namespace

void run_handler(const HttpHandler& handler, Exchange exchange) {
  RequestBody body(exchange);
  auto& request = exchange.request;
  request.body = &body;
  const auto response_writer = std::make_shared<ConnectionResponseWriter>(exchange.connection);
  try {
    handler(request, response_writer);
  } catch (const std::exception& error) {
    spdlog::error("{} {} from {} failed: {}", request.method, quote(request.path), request.peer,
                  escape_unprintable(error.what()));
    response_writer->send_error_if_no_response();
  }
  if (exchange.is_streamed) exchange.connection->end_upload();
}

}  // namespace waybill::http
