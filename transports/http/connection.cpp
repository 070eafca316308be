#include "transports/http/connection.hpp"

#include <boost/asio/post.hpp>

#include "transports/http/exchange.hpp"

// Connection lifecycle and request reading. connection_write.cpp writes the responses.
namespace waybill::http {
namespace {

// After this many reads, a connection yields the event loop to other connections.
constexpr int max_consecutive_reads = 32;
constexpr std::size_t read_buffer_bytes = 64 * limits::kib;

}  // namespace

Connection::Connection(std::shared_ptr<ServerState> server_state, Socket socket, TlsSession tls,
                       Client client)
    : server_state_(std::move(server_state)),
      socket_(std::move(socket)),
      stream_(socket_.native_handle(), std::move(tls)),
      client_(std::move(client)),
      read_timeout_(server_state_->limits.header_timeout) {}

void Connection::start() {
  const std::scoped_lock lock(mutex_);
  wait_for_input({IoResult::want_read});
}

void Connection::check_deadline(Clock::time_point current_time) {
  const std::scoped_lock lock(mutex_);
  boost::system::error_code ignored;
  if (phase_ != Phase::closed && deadline_ && *deadline_ <= current_time) socket_.cancel(ignored);
}

bool Connection::close_if_idle() {
  const std::scoped_lock lock(mutex_);
  const bool is_client_disconnected =
      phase_ == Phase::handling && !upload_permit_ && stream_.is_peer_closed();
  if (phase_ == Phase::idle || (phase_ == Phase::lingering && parser_->is_done()) || is_client_disconnected)
    close();
  return phase_ == Phase::closed;
}

void Connection::close_now() {
  const std::scoped_lock lock(mutex_);
  close();
}

void Connection::close() {
  phase_ = Phase::closed;
  boost::system::error_code ignored;
  if (upload_permit_) {
    // The handler may be polling the descriptor, so its number must not be reused yet.
    socket_.shutdown(Socket::shutdown_both, ignored);
    socket_.cancel(ignored);
    return;
  }
  socket_.close(ignored);
  client_.connection_permit.reset();
  buffer_permit_.reset();
}

void Connection::wait_async(IoResult io_result, IoTimeout& io_timeout,
                            std::move_only_function<void(bool)> callback) {
  deadline_ = io_timeout.start_waiting();
  socket_.async_wait(io_result.outcome == IoResult::want_read ? Socket::wait_read : Socket::wait_write,
                     [self = shared_from_this(), &io_timeout, continuation = std::move(callback)](
                         const boost::system::error_code& wait_error) mutable {
                       {
                         const std::scoped_lock lock(self->mutex_);
                         self->deadline_.reset();
                         io_timeout.stop_waiting();
                       }
                       continuation(wait_error || io_timeout.get_remaining_time() == Duration::zero());
                     });
}

void Connection::wait_for_input(IoResult io_result) {
  wait_async(io_result, read_timeout_, [this](bool timed_out) { on_readable(timed_out); });
}

void Connection::schedule_read() {
  boost::asio::post(socket_.get_executor(), [self = shared_from_this()] { self->on_readable(false); });
}

void Connection::on_readable(bool timed_out) {
  const std::scoped_lock lock(mutex_);
  if (phase_ == Phase::closed) return;
  if (timed_out) return abort_read("it came too slowly");
  if (phase_ != Phase::lingering) return read_request();

  // Time spent discarding input counts against the timeout, or a fast sender could keep the connection open
  // indefinitely.
  read_timeout_.start_waiting();
  const auto io_result = receive_input();
  read_timeout_.stop_waiting();
  input_.clear();
  if (io_result.outcome == IoResult::closed) return close();
  wait_for_input({IoResult::want_read});
}

IoResult Connection::receive_input() {
  std::array<char, read_buffer_bytes> buffer;
  const auto io_result = stream_.read(buffer);
  input_.append(buffer.data(), io_result.byte_count);
  return io_result;
}

void Connection::read_request() {
  for (int read_count = 0; read_count < max_consecutive_reads; ++read_count) {
    if (!input_.empty() && !parse_input()) return;
    const auto io_result = receive_input();
    if (io_result.must_wait()) return wait_for_input(io_result);
    if (io_result.outcome == IoResult::not_tls)
      return reject_request({400, "this port speaks TLS; use https:// in the URL"});
    if (io_result.outcome == IoResult::closed) return abort_read("the connection was closed");
  }
  schedule_read();
}

// Returns true if more input is needed.
bool Connection::parse_input() {
  const auto previous_body_bytes = parser_->body_bytes;
  if (const auto request_error = parser_->consume(input_)) {
    reject_request(*request_error);
    return false;
  }
  if (phase_ == Phase::idle && parser_->got_some()) {
    phase_ = Phase::headers;
    read_timeout_ = IoTimeout(server_state_->limits.header_timeout);
  }
  if (!parser_->is_header_done()) return true;
  if (phase_ == Phase::headers) {
    phase_ = Phase::body;
    read_timeout_ = IoTimeout(server_state_->limits.io_timeout, server_state_->limits.min_bytes_per_second);
  }
  read_timeout_.add_transferred_bytes(parser_->body_bytes - previous_body_bytes);

  if (!parser_->is_done()) {
    if (may_buffer_body()) return send_continue();
    upload_permit_ = server_state_->upload_quota.try_acquire(client_.quota_key);
    if (!upload_permit_) {
      reject_request({503, "too many large requests are under way; try again"});
      return false;
    }
  }
  dispatch_request({});
  return false;
}

bool Connection::may_buffer_body() {
  const auto size = parser_->content_length().value_or(parser_->body_bytes);
  if (size <= limits::max_http_small_body_bytes) return true;
  if (size > limits::max_http_buffered_body_bytes) return false;
  if (!buffer_permit_) buffer_permit_ = server_state_->buffered_body_quota.try_acquire(client_.quota_key);
  return buffer_permit_ != nullptr;
}

// Returns false if the connection was closed.
bool Connection::send_continue() {
  constexpr std::string_view continue_response = "HTTP/1.1 100 Continue\r\n\r\n";
  if (!std::exchange(parser_->expects_continue, false)) return true;
  // The send buffer has space for it unless the client has not read earlier responses.
  if (stream_.write(continue_response).byte_count != continue_response.size()) close();
  return phase_ != Phase::closed;
}

void Connection::abort_read(std::string_view reason) {
  if (phase_ == Phase::body) return dispatch_request(std::unexpected(parser_->make_truncation_error(reason)));
  if (phase_ != Phase::headers) return close();
  reject_request(
      {stream_.is_peer_closed() ? 400 : 408, "the request ended within its headers: " + std::string(reason)});
}

void Connection::dispatch_request(Status body_status) {
  phase_ = Phase::handling;
  framing_ = {.is_head_request = parser_->request.method == "HEAD", .keep_alive = parser_->keep_alive()};
  Exchange exchange{.connection = shared_from_this(),
                    .request = std::move(parser_->request),
                    .buffered_body = std::exchange(parser_->body, {}),
                    .is_streamed = upload_permit_ != nullptr,
                    .body_status = std::move(body_status)};
  exchange.request.peer = client_.address;
  exchange.request.network = client_.quota_key;
  exchange.request.client_certificate = stream_.get_client_certificate();
  auto task = [server_state = server_state_.get(), owned_exchange = std::move(exchange)]() mutable {
    run_handler(server_state->handler, std::move(owned_exchange));
  };
  if (upload_permit_) return server_state_->upload_threads.post(std::move(task));
  server_state_->handler_threads.post(client_.quota_key, std::move(task));
}

Status Connection::read_body(std::string& chunk) {
  std::unique_lock lock(mutex_);
  chunk.clear();
  if (phase_ != Phase::closed) send_continue();
  while (!parser_->is_done() && parser_->body.size() < limits::chunk_bytes) {
    const auto io_result = phase_ == Phase::closed ? IoResult{IoResult::closed} : receive_input();
    if (io_result.outcome == IoResult::transferred) {
      if (auto request_error = parser_->consume(input_)) {
        return fail(request_error->status == 413 ? Code::too_large : Code::bad_request,
                    std::move(request_error->reason));
      }
      // Lets other threads acquire the lock even if the client sends chunk framing indefinitely.
      lock.unlock();
      lock.lock();
      continue;
    }
    if (!parser_->body.empty()) break;
    if (!io_result.must_wait())
      return std::unexpected(parser_->make_truncation_error("the connection was closed"));
    lock.unlock();
    read_timeout_.start_waiting();
    const bool is_ready = stream_.wait_until_ready(io_result, read_timeout_.get_remaining_time());
    read_timeout_.stop_waiting();
    lock.lock();
    if (!is_ready) return std::unexpected(parser_->make_truncation_error("it came too slowly"));
  }
  chunk.swap(parser_->body);
  read_timeout_.add_transferred_bytes(chunk.size());
  return {};
}

void Connection::end_upload() {
  const std::scoped_lock lock(mutex_);
  upload_permit_.reset();
  if (phase_ == Phase::closed) return close();
  finish_exchange();
}

// The next request is read only after the response is written and any streaming handler has returned.
void Connection::finish_exchange() {
  if (!has_responded_ || upload_permit_) return;
  buffer_permit_.reset();
  if (!framing_.keep_alive || server_state_->is_stopping) return start_lingering_close();
  phase_ = Phase::idle;
  has_responded_ = false;
  parser_.emplace();
  read_timeout_ = IoTimeout(server_state_->limits.idle_timeout);
  if (!input_.empty() || stream_.has_buffered_input()) return schedule_read();
  if (input_.capacity() > limits::max_http_small_body_bytes) input_.shrink_to_fit();
  wait_for_input({IoResult::want_read});
}

void Connection::start_lingering_close() {
  phase_ = Phase::lingering;
  stream_.shutdown_write();
  read_timeout_ = IoTimeout(server_state_->limits.linger_timeout);
  wait_for_input({IoResult::want_read});
}

}  // namespace waybill::http
