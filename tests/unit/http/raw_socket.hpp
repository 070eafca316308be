#pragma once

#include <netinet/in.h>

#include <string>

#include "gateway/base/stream.hpp"

namespace waybill::http {

// A blocking loopback socket for sending and receiving exact bytes. Owns its file descriptor. Reads time out
// after 30 seconds.
class RawSocket : NonCopyable {
 public:
  explicit RawSocket(int socket);
  ~RawSocket() override;
  static std::unique_ptr<RawSocket> connect(std::uint16_t port, const char* source_address = "127.0.0.1");
  static std::unique_ptr<RawSocket> listen();
  // Binds a port without listening, so that connections to it are refused.
  static std::unique_ptr<RawSocket> reserve_port();

  std::unique_ptr<RawSocket> accept();
  std::uint16_t port() const;
  int socket() const { return socket_; }

  bool send(std::string_view bytes);
  void shutdown_send();
  // Reads up to and including `delimiter`, or until the connection closes.
  std::string read_until(std::string_view delimiter);
  std::string read_exactly(std::size_t size);
  // Reads one request or response, delimited by its Content-Length.
  std::string read_message();
  std::string read_to_end() { return read_exactly(std::string::npos); }

 private:
  bool read_more();

  int socket_;
  std::string read_buffer_;
};

}  // namespace waybill::http
