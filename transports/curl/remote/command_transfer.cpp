#include "transports/curl/remote/command_transfer.hpp"

#include <algorithm>

#include "transports/curl/remote/ftp_replies.hpp"
#include "transports/curl/remote/limits.hpp"

namespace waybill::curl {
namespace {

// LIBSSH2_ERROR_SFTP_PROTOCOL: the server answered with an error status.
constexpr std::int64_t sftp_status_error = -31;

class ListingSink final : public Sink {
 public:
  explicit ListingSink(const Server& server) : server_(server) {}

  Status write(std::string_view bytes) override {
    if (text.size() + bytes.size() > limits::max_listing_bytes) {
      return fail(Code::too_large, server_.url.peer + ": the listing is over the limit of " +
                                       std::to_string(limits::max_listing_bytes / limits::mib) +
                                       " MiB; move old entries away");
    }
    text += bytes;
    return {};
  }

  std::string text;

 private:
  const Server& server_;
};

// The security settings that libcurl does not compare before it reuses a connection.
std::string make_security_key(const Server& server) {
  return join(server.ssh.host_keys, " ") + server.ssh.key + (server.allows_clear_text ? " clear" : " secure");
}

}  // namespace

std::string Server::get_root_url() const {
  return url.text.substr(0, url.text.find('/', url.scheme.size() + 3) + 1);
}

std::string Server::get_path() const {
  const CurlString decoded(curl_easy_unescape(nullptr, url.text.c_str() + get_root_url().size(), 0, nullptr));
  if (!decoded) throw std::bad_alloc();
  return decoded.get();
}

CommandTransfer::CommandTransfer(ConnectionPool& pool, const Server& server, const std::string& url)
    : Transfer(pool, server.endpoint, server.url, make_security_key(server)), server_(server) {
  set_option(CURLOPT_URL, url.c_str());
  set_option(CURLOPT_SERVER_RESPONSE_TIMEOUT,
             static_cast<long>(std::chrono::ceil<std::chrono::seconds>(server.endpoint.timeout).count()));
  if (server.url.scheme == "sftp") {
    ssh_.emplace(*this, server.url, server.ssh);
    detect_ssh_failures();
  } else if (!server.allows_clear_text) {
    set_option(CURLOPT_USE_SSL, static_cast<long>(CURLUSESSL_ALL));
  }
  if (server.url.scheme.starts_with("ftp") && !server.allows_clear_text) {
    set_option(CURLOPT_MAXLIFETIME_CONN, static_cast<long>(limits::max_ftps_session_age.count()));
    if (FtpsDataChannelWorkaround::is_needed()) ftps_workaround_.emplace(*this, server);
  }
  if (!server.endpoint.bearer_token.empty())
    set_option(CURLOPT_XOAUTH2_BEARER, server.endpoint.bearer_token.c_str());
  set_line_callback([this](std::string_view line) {
    handle_reply_line(trim(line));
    return Status();
  });
  set_progress_callback([&server](std::uint64_t, std::uint64_t) { return !server.is_cancelled(); });
}

// libcurl only logs a failed CLOSE, at which many servers store the file. And after a disconnect it reports
// the status of the session's last failed request, which libssh2 1.10 never resets.
void CommandTransfer::detect_ssh_failures() {
  set_option(CURLOPT_VERBOSE, 1L);
  set_option(CURLOPT_DEBUGDATA, this);
  set_option(
      CURLOPT_DEBUGFUNCTION, +[](CURL*, curl_infotype type, char* bytes, std::size_t size, void* self) {
        if (type != CURLINFO_TEXT) return 0;
        auto& transfer = *static_cast<CommandTransfer*>(self);
        const std::string_view text(bytes, size);
        constexpr std::string_view close_failure = "Failed to close libssh2 file: ";
        if (text.starts_with(close_failure)) {
          transfer.close_error_ =
              parse_integer(split(text.substr(close_failure.size()), ' ').front()).value_or(0);
        } else if (trim(text) == transfer.get_error_detail()) {
          transfer.is_ssh_disconnected_ = !transfer.get_connection().is_connected();
        }
        return 0;
      });
}

std::optional<CommandTransfer::ReplyClass> CommandTransfer::classify_reply_line(std::string_view line) const {
  const auto& scheme = server_.url.scheme;
  if (scheme.starts_with("pop3")) {
    if (line.starts_with("-ERR")) return ReplyClass::transient;
    return line.starts_with("+OK") ? std::optional(ReplyClass::success) : std::nullopt;
  }
  if (scheme.starts_with("imap")) {
    const auto status = line.substr(line.find(' ') + 1);
    if (line.starts_with('*')) return std::nullopt;
    if (status.starts_with("NO") || status.starts_with("BAD")) return ReplyClass::transient;
    return status.starts_with("OK") ? std::optional(ReplyClass::success) : std::nullopt;
  }
  constexpr int closing_reply_code = 221;
  const auto code = parse_integer(line.substr(0, 3)).value_or(0);
  if (code < 100 || code == closing_reply_code) return std::nullopt;
  return code >= 500 ? ReplyClass::permanent : code >= 400 ? ReplyClass::transient : ReplyClass::success;
}

void CommandTransfer::handle_reply_line(std::string_view line) {
  const auto reply_class = classify_reply_line(line);
  // In IMAP and POP3 the logout reply after a rejection is indistinguishable from any other success.
  const bool has_reply_code = !line.empty() && line.front() >= '0' && line.front() <= '9';
  if (!reply_class || (!has_reply_code && reply_class_ != ReplyClass::success)) return;
  const bool is_continuation = has_reply_code && last_reply_.size() > 3 && last_reply_[3] == '-' &&
                               last_reply_.starts_with(line.substr(0, 3));
  if (server_.url.scheme.starts_with("imap")) line.remove_prefix(line.find(' ') + 1);
  last_reply_ = (is_continuation ? last_reply_ + ' ' + std::string(line) : std::string(line))
                    .substr(0, limits::max_server_reply_bytes);
  reply_class_ = *reply_class;
  if (server_.error_code == Code::ftp && is_logged_in() && !line.substr(3).starts_with('-'))
    replies_.push_back(last_reply_);
}

Error CommandTransfer::make_rejection_error(const std::string& operation, const std::string& reason,
                                            bool is_retryable) const {
  const auto stage = get_result_code() == CURLE_LOGIN_DENIED && !is_logged_in() ? "login"
                     : get_result_code() == CURLE_USE_SSL_FAILED                ? "TLS"
                     : is_logged_in()                                           ? operation
                                                                                : "connection";
  return {server_.error_code, server_.url.peer + ": " + stage + " refused: " + escape_unprintable(reason),
          is_retryable};
}

Error CommandTransfer::refine_ssh_error(const std::string& operation, Error transfer_error) const {
  if (const auto& fingerprint = ssh_->get_unknown_host_key(); !fingerprint.empty()) {
    transfer_error.message = server_.url.peer + ": its host key " + fingerprint +
                             " is not pinned; if the partner confirms it, add it to host_key";
    return transfer_error;
  }
  if (is_ssh_disconnected_) {
    if (get_result_code() != CURLE_ABORTED_BY_CALLBACK)
      transfer_error.message += " (the connection was lost)";
    return transfer_error;
  }
  const auto reason = get_error_detail();
  const bool is_denied = get_result_code() == CURLE_LOGIN_DENIED ||
                         get_result_code() == CURLE_REMOTE_ACCESS_DENIED ||
                         get_result_code() == CURLE_REMOTE_FILE_NOT_FOUND ||
                         (get_result_code() == CURLE_QUOTE_ERROR && reason.contains("Permission denied"));
  return is_denied ? make_rejection_error(operation, reason, false) : transfer_error;
}

Error CommandTransfer::refine_error(const std::string& operation, Error transfer_error) const {
  if (is_logged_in()) transfer_error.message = operation + ": " + transfer_error.message;
  if (ssh_) return refine_ssh_error(operation, std::move(transfer_error));
  if (get_result_code() == CURLE_USE_SSL_FAILED) {
    const auto reason = reply_class_ == ReplyClass::success ? "the server does not offer it" : last_reply_;
    return make_rejection_error(
        operation, reason + "; only `tls: off` allows clear text",
        reply_class_ != ReplyClass::permanent || indicates_transient_error(last_reply_));
  }
  // A reply that libcurl works around, such as one to EPSV, is not the reason for a lost connection.
  const bool is_connection_lost = get_result_code() == CURLE_RECV_ERROR ||
                                  get_result_code() == CURLE_OPERATION_TIMEDOUT ||
                                  get_result_code() == CURLE_ABORTED_BY_CALLBACK;
  if (reply_class_ == ReplyClass::success || (is_connection_lost && reply_class_ == ReplyClass::permanent))
    return transfer_error;
  return make_rejection_error(operation, last_reply_,
                              reply_class_ == ReplyClass::transient || is_transient_ftp_reply());
}

bool CommandTransfer::is_transient_ftp_reply() const {
  return server_.error_code == Code::ftp && is_transient_reply(last_reply_, is_logged_in());
}

bool CommandTransfer::is_session_rejected() const {
  if (is_logged_in()) return false;
  return ssh_ ? get_result_code() == CURLE_LOGIN_DENIED || get_result_code() == CURLE_FAILED_INIT
              : reply_class_ != ReplyClass::success;
}

FailureReply CommandTransfer::classify_failure() const {
  if (!is_logged_in() || get_result_code() == CURLE_ABORTED_BY_CALLBACK ||
      get_result_code() == CURLE_OPERATION_TIMEDOUT)
    return FailureReply::none;
  if (!ssh_) return get_result_code() == CURLE_RECV_ERROR ? FailureReply::none : classify_reply(last_reply_);
  if (is_ssh_disconnected_) return FailureReply::none;
  switch (get_result_code()) {
    case CURLE_OK:
      return close_error_ == sftp_status_error ? FailureReply::rejected : FailureReply::none;
    case CURLE_REMOTE_FILE_NOT_FOUND:
      return FailureReply::not_found;
    case CURLE_QUOTE_ERROR:
      return get_error_detail().contains("No such file") ? FailureReply::not_found : FailureReply::rejected;
    case CURLE_REMOTE_ACCESS_DENIED:
    case CURLE_REMOTE_DISK_FULL:
    case CURLE_REMOTE_FILE_EXISTS:
    case CURLE_SSH:
      return FailureReply::rejected;
    default:
      return FailureReply::none;
  }
}

void CommandTransfer::set_upload_body(const Stream& content) {
  set_option(CURLOPT_UPLOAD, 1L);
  set_option(CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(content.size));
  is_upload_ = true;
  set_request_body(content);
  if (ftps_workaround_) ftps_workaround_->expect_upload(content.size);
}

Status CommandTransfer::run(const std::string& operation) {
  // A pooled connection could send a delete before libcurl first calls the progress callback.
  if (server_.is_cancelled())
    return make_transient_error(server_.error_code,
                                operation + ": " + server_.url.peer + ": stopped on our side");
  auto status = perform(server_.error_code);
  // libcurl normally retries when a reused connection yields no byte, as for an empty file. 8.14 returns this
  // code instead.
  if (get_result_code() == CURLE_TOO_MANY_REDIRECTS) {
    set_option(CURLOPT_FRESH_CONNECT, 1L);
    status = perform(server_.error_code);
  }
  if (status && is_upload_ && close_error_) {
    discard_connection();
    return make_transient_error(server_.error_code,
                                server_.url.peer + ": " + operation + " failed as the file was closed");
  }
  if (status || status.error().code != server_.error_code) return status;
  auto error = refine_error(operation, std::move(status).error());
  if (error.retry && server_.error_code == Code::ftp) discard_connection();
  return std::unexpected(std::move(error));
}

Result<std::string> CommandTransfer::read(const std::string& operation) {
  ListingSink body(server_);
  set_response_sink(body);
  WB_TRY(run(operation));
  return std::move(body.text);
}

std::string quote_argument(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c;
  }
  return quoted + '"';
}

std::vector<std::string_view> split_nonempty_lines(std::string_view text) {
  auto lines = split(text, '\n');
  for (auto& line : lines) {
    if (line.ends_with('\r')) line.remove_suffix(1);
  }
  std::erase(lines, "");
  return lines;
}

}  // namespace waybill::curl
