#include "transports/http/socket_stream.hpp"

#include <openssl/err.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

namespace waybill::http {
namespace {

IoResult make_plain_io_result(ssize_t result, IoResult::Outcome would_block_outcome) {
  if (result > 0) return {IoResult::transferred, static_cast<std::size_t>(result)};
  return {result < 0 && errno == EAGAIN ? would_block_outcome : IoResult::closed};
}

bool poll_socket(int socket, short events, Duration timeout) {
  pollfd poll_entry{socket, events, 0};
  return TEMP_FAILURE_RETRY(::poll(&poll_entry, 1, static_cast<int>(timeout.count()))) > 0;
}

}  // namespace

IoResult SocketStream::make_tls_io_result(int result, std::size_t byte_count) {
  if (result == 1) return {IoResult::transferred, byte_count};
  const int error = SSL_get_error(tls_.get(), result);
  if (error == SSL_ERROR_WANT_READ) return {IoResult::want_read};
  if (error == SSL_ERROR_WANT_WRITE) return {IoResult::want_write};
  const bool is_plain_http = error == SSL_ERROR_SSL && ERR_GET_REASON(ERR_peek_error()) == SSL_R_HTTP_REQUEST;
  ERR_clear_error();
  if (is_plain_http) {
    tls_.reset();
    return {IoResult::not_tls};
  }
  has_tls_failed_ = error != SSL_ERROR_ZERO_RETURN;
  return {IoResult::closed};
}

IoResult SocketStream::read(std::span<char> buffer) {
  if (!tls_)
    return make_plain_io_result(::recv(socket_, buffer.data(), buffer.size(), 0), IoResult::want_read);
  if (has_tls_failed_) return {IoResult::closed};
  // SSL_get_error() would report errors that other code left in this thread's error queue.
  ERR_clear_error();
  std::size_t byte_count = 0;
  const int result = SSL_read_ex(tls_.get(), buffer.data(), buffer.size(), &byte_count);
  return make_tls_io_result(result, byte_count);
}

IoResult SocketStream::write(std::string_view bytes) {
  if (!tls_)
    return make_plain_io_result(::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL),
                                IoResult::want_write);
  if (has_tls_failed_) return {IoResult::closed};
  ERR_clear_error();
  std::size_t written_bytes = 0;
  const int result = SSL_write_ex(tls_.get(), bytes.data(), bytes.size(), &written_bytes);
  return make_tls_io_result(result, written_bytes);
}

void SocketStream::shutdown_write() {
  if (tls_ && !has_tls_failed_) {
    SSL_shutdown(tls_.get());
    ERR_clear_error();
  }
  tls_.reset();
  ::shutdown(socket_, SHUT_WR);
}

bool SocketStream::is_peer_closed() const { return poll_socket(socket_, POLLRDHUP, Duration::zero()); }

bool SocketStream::wait_until_ready(IoResult io_result, Duration timeout) const {
  return poll_socket(socket_, io_result.outcome == IoResult::want_read ? POLLIN : POLLOUT, timeout);
}

std::string SocketStream::get_client_certificate() const {
  const X509* certificate = tls_ ? SSL_get0_peer_certificate(tls_.get()) : nullptr;
  if (!certificate) return {};
  std::string der(std::max(i2d_X509(certificate, nullptr), 0), '\0');
  auto* end = reinterpret_cast<unsigned char*>(der.data());
  i2d_X509(certificate, &end);
  return der;
}

}  // namespace waybill::http
