#pragma once

#include "gateway/interfaces/remote_clients.hpp"
#include "transports/curl/remote/ftps_data_channel.hpp"
#include "transports/curl/remote/ssh.hpp"
#include "transports/curl/transfer.hpp"

namespace waybill::curl {

struct Server {
  Endpoint endpoint;
  Url url;
  // The code of errors from this server.
  Code error_code;
  bool allows_clear_text;
  CancellationCheck cancellation_check;
  SshSettings ssh;

  bool is_cancelled() const { return cancellation_check && cancellation_check(); }
  // The URL without its path, and that path without its first slash, decoded.
  std::string get_root_url() const;
  std::string get_path() const;
};

// One request in a command/reply protocol (FTP, SFTP, IMAP, POP3, SMTP). The server's replies determine
// whether a failure is transient. Used by one thread; `server` must outlive it.
class CommandTransfer : public Transfer {
 public:
  CommandTransfer(ConnectionPool& pool, const Server& server, const std::string& url);

  void set_upload_body(const Stream& content);
  // `operation` precedes "refused" in the error message, as in "upload of po.xml".
  Status run(const std::string& operation);
  // Returns the response body.
  Result<std::string> read(const std::string& operation);
  // The latest reply that has a status.
  const std::string& get_last_reply() const { return last_reply_; }
  // FTP: the last line of each reply since the login.
  const std::vector<std::string>& get_replies() const { return replies_; }
  // FTP and SFTP, after run() has failed.
  FailureReply classify_failure() const;
  // Whether run() failed because the server rejected the connection or the login.
  bool is_session_rejected() const;

 private:
  enum class ReplyClass { success, transient, permanent };

  void handle_reply_line(std::string_view line);
  std::optional<ReplyClass> classify_reply_line(std::string_view line) const;
  void detect_ssh_failures();
  bool is_transient_ftp_reply() const;
  Error refine_error(const std::string& operation, Error transfer_error) const;
  Error refine_ssh_error(const std::string& operation, Error transfer_error) const;
  Error make_rejection_error(const std::string& operation, const std::string& reason,
                             bool is_retryable) const;

  const Server& server_;
  std::optional<SshLogin> ssh_;
  std::optional<FtpsDataChannelWorkaround> ftps_workaround_;
  std::string last_reply_;
  ReplyClass reply_class_ = ReplyClass::success;
  std::vector<std::string> replies_;
  // The SSH connection was gone when libcurl reported a failure, so the reported status is not the server's.
  bool is_ssh_disconnected_ = false;
  // libssh2's error number if the remote file could not be closed.
  std::optional<std::int64_t> close_error_;
  bool is_upload_ = false;
};

// Quotes `text` for IMAP and for libcurl's SFTP commands.
std::string quote_argument(std::string_view text);
// Strips the line endings.
std::vector<std::string_view> split_nonempty_lines(std::string_view text);

}  // namespace waybill::curl
