#include "transports/curl/remote/ftps_data_channel.hpp"

#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "transports/curl/remote/command_transfer.hpp"

namespace waybill::curl {
namespace {

// A connection retains the close callback's argument from the transfer that opened it, which may already be
// destroyed.
thread_local FtpsDataChannelWorkaround* current_workaround = nullptr;

// The control connection's handshake comes before any reply, or after the one to AUTH.
bool opens_data_connection(const std::string& reply) {
  return !reply.empty() && !reply.starts_with("234") && !reply.starts_with("334");
}

}  // namespace

bool FtpsDataChannelWorkaround::is_needed() {
  return curl_version_info(CURLVERSION_NOW)->version_num < 0x080900;
}

FtpsDataChannelWorkaround::FtpsDataChannelWorkaround(CommandTransfer& transfer, const Server& server)
    : transfer_(transfer), server_(server) {
  current_workaround = this;
  transfer.set_option(CURLOPT_SSL_CTX_DATA, &transfer);
  transfer.set_option(
      CURLOPT_SSL_CTX_FUNCTION, +[](CURL*, void* context, void* user_data) {
        // Without a session cache OpenSSL does not invalidate the control connection's ticket, so it can be
        // reused.
        if (opens_data_connection(static_cast<CommandTransfer*>(user_data)->get_last_reply()))
          SSL_CTX_set_session_cache_mode(static_cast<SSL_CTX*>(context), SSL_SESS_CACHE_OFF);
        return CURLE_OK;
      });
  transfer.set_option(
      CURLOPT_CLOSESOCKETFUNCTION, +[](void*, curl_socket_t socket) {
        if (current_workaround != nullptr) current_workaround->drain_before_close(socket);
        return ::close(socket);
      });
}

FtpsDataChannelWorkaround::~FtpsDataChannelWorkaround() { current_workaround = nullptr; }

// Reads until the server has received all data and closes its end.
void FtpsDataChannelWorkaround::drain_before_close(int socket) {
  constexpr int poll_timeout_ms = 200;
  const bool is_upload_complete =
      upload_bytes_ && transfer_.get_last_reply().starts_with('1') &&
      std::cmp_equal(transfer_.get_int64_info(CURLINFO_SIZE_UPLOAD_T), *upload_bytes_);
  if (!is_upload_complete) return;
  upload_bytes_.reset();
  ::shutdown(socket, SHUT_WR);
  std::array<char, 4096> discard_buffer{};
  for (const auto deadline = now() + server_.endpoint.timeout; now() < deadline && !server_.is_cancelled();) {
    pollfd poll_request{socket, POLLIN};
    if (::poll(&poll_request, 1, poll_timeout_ms) > 0 &&
        ::recv(socket, discard_buffer.data(), discard_buffer.size(), 0) <= 0)
      return;
  }
}

}  // namespace waybill::curl
