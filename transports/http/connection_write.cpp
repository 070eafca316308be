#include "transports/http/connection.hpp"

// The response-writing part of Connection.
namespace waybill::http {

// Must be destroyed outside the connection's lock, because its destructor calls the handler's callback.
struct Connection::PendingWrite {
  PendingWrite(HttpResponse response, Framing framing, std::function<void(bool)> on_written,
               const ServerState& server_state)
      : serializer(std::move(response), framing, std::move(on_written)),
        io_timeout(server_state.limits.io_timeout, server_state.limits.min_bytes_per_second) {}

  ResponseSerializer serializer;
  IoTimeout io_timeout;
};

bool Connection::is_disconnected() {
  const std::scoped_lock lock(mutex_);
  return phase_ == Phase::closed || stream_.is_peer_closed();
}

void Connection::reject_request(const RequestError& request_error) {
  phase_ = Phase::handling;
  framing_ = {};
  server_state_->sender_threads.post([self = shared_from_this(), request_error] {
    self->respond(make_plain_response(request_error.status, request_error.reason), {});
  });
}

void Connection::respond(HttpResponse response, std::function<void(bool)> on_written) {
  const bool is_large = response.body.size > limits::max_http_buffered_body_bytes;
  const bool is_undeliverable = on_written && is_disconnected();
  std::unique_ptr<PendingWrite> pending_write;
  {
    const std::scoped_lock lock(mutex_);
    parser_->expects_continue = false;
    framing_.keep_alive = framing_.keep_alive && parser_->is_done() && !server_state_->is_stopping;
    pending_write =
        std::make_unique<PendingWrite>(std::move(response), framing_, std::move(on_written), *server_state_);
    if (is_undeliverable) pending_write->serializer.mark_undelivered();
    if (phase_ == Phase::closed) return;
    if (is_large) return schedule_write(std::move(pending_write));
  }
  write_response(std::move(pending_write));
}

void Connection::schedule_write(std::unique_ptr<PendingWrite> pending_write) {
  server_state_->sender_threads.post(
      [self = shared_from_this(), owned_write = std::move(pending_write)]() mutable {
        self->write_response(std::move(owned_write));
      });
}

void Connection::write_response(std::unique_ptr<PendingWrite> pending_write) {
  auto& [serializer, io_timeout] = *pending_write;
  while (serializer.refill_buffer()) {
    const std::scoped_lock lock(mutex_);
    if (phase_ == Phase::closed) return;
    const auto io_result = stream_.write(serializer.get_unsent_bytes());
    if (io_result.must_wait()) {
      return wait_async(io_result, io_timeout,
                        [this, owned_write = std::move(pending_write)](bool timed_out) mutable {
                          if (timed_out) return close_now();
                          schedule_write(std::move(owned_write));
                        });
    }
    if (io_result.outcome != IoResult::transferred) break;
    serializer.mark_sent(io_result.byte_count);
    io_timeout.add_transferred_bytes(io_result.byte_count);
    if (serializer.is_finished()) {
      has_responded_ = true;
      return finish_exchange();
    }
  }
  close_now();
}

}  // namespace waybill::http
