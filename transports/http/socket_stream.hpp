#pragma once

#include <span>
#include <string>

#include "transports/http/tls.hpp"

namespace waybill::http {

// The result of a non-blocking read or write.
struct IoResult {
  enum Outcome { transferred, want_read, want_write, closed, not_tls };
  Outcome outcome = transferred;
  std::size_t byte_count = 0;

  bool must_wait() const { return outcome == want_read || outcome == want_write; }
};

// Plain or TLS I/O on a non-blocking socket, which it does not own. Not thread-safe.
class SocketStream {
 public:
  SocketStream(int socket, TlsSession tls) : socket_(socket), tls_(std::move(tls)) {}

  // Also drives the TLS handshake. After IoResult::not_tls the stream is plain, so that an error response can
  // be sent.
  IoResult read(std::span<char> buffer);
  // After want_read or want_write, must be called again with the same bytes.
  IoResult write(std::string_view bytes);
  // Half-closes the connection. Later reads return raw socket bytes, without TLS decryption.
  void shutdown_write();
  // True if OpenSSL has buffered input, which polling the socket would not report.
  bool has_buffered_input() const { return tls_ && SSL_has_pending(tls_.get()) == 1; }
  bool is_peer_closed() const;
  // Blocks until the operation can be retried. Returns false if `timeout` expires. Thread-safe.
  bool wait_until_ready(IoResult io_result, Duration timeout) const;
  // DER, or empty.
  std::string get_client_certificate() const;

 private:
  IoResult make_tls_io_result(int result, std::size_t byte_count);

  const int socket_;
  TlsSession tls_;
  bool has_tls_failed_ = false;
};

}  // namespace waybill::http
