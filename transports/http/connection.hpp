#pragma once

#include <boost/asio/basic_stream_socket.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <mutex>

#include "transports/http/io_timeout.hpp"
#include "transports/http/parser.hpp"
#include "transports/http/response_serializer.hpp"
#include "transports/http/server_state.hpp"
#include "transports/http/socket_stream.hpp"

namespace waybill::http {

using Socket = boost::asio::basic_stream_socket<boost::asio::ip::tcp, boost::asio::io_context::executor_type>;

struct Client {
  std::string address;
  // The key for per-client limits: the IPv4 address, or the /64 network of an IPv6 address.
  std::string quota_key;
  ClientQuota::Permit connection_permit;
};

// Serves one client's requests sequentially. Owned through shared_ptr by its pending operations. The socket
// is non-blocking, and any thread may perform I/O while it holds mutex_: a handler reads its own large body
// and writes its own small response.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(std::shared_ptr<ServerState> server_state, Socket socket, TlsSession tls, Client client);

  void start();
  // Cancels the pending wait if its deadline has passed.
  void check_deadline(Clock::time_point current_time);
  // Returns true if the connection is closed after the call.
  bool close_if_idle();
  void close_now();

  // These apply to the current request.
  void respond(HttpResponse response, std::function<void(bool)> on_written);
  bool is_disconnected();
  // Blocks until more of a streamed body arrives. Leaves `chunk` empty at the end of the body.
  Status read_body(std::string& chunk);
  void end_upload();

 private:
  enum class Phase { idle, headers, body, handling, lingering, closed };
  struct PendingWrite;

  // These do not require mutex_ to be held; they acquire it as needed.
  void on_readable(bool timed_out);
  void write_response(std::unique_ptr<PendingWrite> pending_write);
  void schedule_write(std::unique_ptr<PendingWrite> pending_write);

  // These require mutex_ to be held.
  void wait_async(IoResult io_result, IoTimeout& io_timeout,
                  std::move_only_function<void(bool timed_out)> callback);
  void wait_for_input(IoResult io_result);
  void schedule_read();
  IoResult receive_input();
  void read_request();
  bool parse_input();
  bool may_buffer_body();
  bool send_continue();
  void abort_read(std::string_view reason);
  void dispatch_request(Status body_status);
  void reject_request(const RequestError& request_error);
  void finish_exchange();
  void start_lingering_close();
  void close();

  const std::shared_ptr<ServerState> server_state_;
  std::mutex mutex_;
  Socket socket_;
  SocketStream stream_;
  Client client_;
  Phase phase_ = Phase::idle;
  IoTimeout read_timeout_;
  std::optional<Clock::time_point> deadline_;
  std::string input_;

  // State of the current request.
  std::optional<RequestParser> parser_{std::in_place};
  ClientQuota::Permit buffer_permit_;
  // Held until a handler that streams its body returns.
  ClientQuota::Permit upload_permit_;
  Framing framing_;
  bool has_responded_ = false;
};

}  // namespace waybill::http
