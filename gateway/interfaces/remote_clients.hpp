#pragma once

#include "gateway/base/stream.hpp"
#include "gateway/model/transport_settings.hpp"

// Interfaces to FTP, SFTP and mail servers. Calls block. An error names the server, the stage and the
// server's reply, and is transient unless that reply is permanent.
namespace waybill {

// Polled at least once a second. Returning true aborts the transfer.
using CancellationCheck = std::function<bool()>;

struct ListedFile {
  // Arbitrary bytes, except a slash.
  std::string name;
  // The file's line in the long listing, without the name; may be empty. An unchanged line does not imply an
  // unchanged file, because its timestamp is coarse or missing.
  std::string listing_line;
  // Parsed from `listing_line`, if its format is known. Virtual file systems may list a wrong size.
  std::optional<std::uint64_t> size;
};

// Some servers report neither attribute.
struct FileAttributes {
  std::optional<std::uint64_t> size;
  std::optional<Time> modified_at;

  bool operator==(const FileAttributes&) const = default;
};

enum class Presence { present, absent, unknown };

struct FileStat {
  Presence presence = Presence::unknown;
  FileAttributes attributes;
  // The server replied as for a missing file. With Presence::unknown, it may send that reply for any file.
  bool reported_missing = false;
};

// The server's reply to a failed command.
enum class FailureReply {
  // No reply, so the command may have taken effect.
  none,
  rejected,
  // FTP's 550 without a reason: the file is missing, or the command is forbidden.
  unavailable,
  not_found,
};

struct CommandResult {
  Status status;
  FailureReply reply = FailureReply::none;
  // For a download: the attributes that the server reported when the file was opened.
  FileAttributes attributes;
};

// Thread-safe; each calling thread uses its own connection. Paths are relative to the directory.
class RemoteDirectory : public NonCopyable {
 public:
  // Connects, logs in and changes to the directory, without a transfer.
  virtual Status check_connection() = 0;
  // The files of the directory, or of `subdirectory`, sorted by name. FTP servers may omit names that start
  // with a dot. Fails if the listing is rejected or cannot be parsed.
  virtual Result<std::vector<ListedFile>> list_files(const std::string& subdirectory) = 0;
  // A rejected query is not a failure, but Presence::unknown.
  virtual Result<FileStat> stat_file(const std::string& path) = 0;
  // Whether stat_file() opens the file, which a server that deletes on read may count as a download.
  virtual bool stat_opens_file() const = 0;
  virtual CommandResult download(const ListedFile& file, Sink& sink) = 0;
  // Succeeds only once the server has confirmed the whole file.
  virtual CommandResult upload(const std::string& path, const Stream& content) = 0;
  // The replies `unavailable` and `not_found` refer to `from`.
  virtual CommandResult rename(const std::string& from, const std::string& to) = 0;
  virtual CommandResult remove(const std::string& path) = 0;
  // Also succeeds if the server rejects the command, as it does for an existing directory.
  virtual Status try_create_directory(const std::string& path) = 0;
};

// Not thread-safe. A message id is IMAP's UIDVALIDITY and UID, or POP3's UIDL.
class Mailbox : public NonCopyable {
 public:
  // Connects, logs in and opens the mailbox, and transfers no mail.
  virtual Status check_connection() = 0;
  // Starts a session, during which the returned ids are valid. Oldest first.
  virtual Result<std::vector<std::string>> list_message_ids() = 0;
  // Does not change the message's flags.
  virtual Status download(const std::string& id, Sink& sink) = 0;
  // POP3 has neither flags nor multiple mailboxes, so mark_read() and move() do nothing there.
  virtual Status mark_read(const std::vector<std::string>& ids) = 0;
  virtual Status move(const std::vector<std::string>& ids, const std::string& target_mailbox) = 0;
  virtual Status remove(const std::vector<std::string>& ids) = 0;
  // Ends the session, which commits removals.
  virtual Status close_session() = 0;
};

class MailRelay : public NonCopyable {
 public:
  // Connects and logs in, and sends no mail.
  virtual Status check_connection() = 0;
  // `message` has its headers, and CRLF line ends. Returns the server's reply.
  virtual Result<std::string> send(const std::string& from, const std::string& to, const Stream& message) = 0;
};

// The open_*() functions do not connect, and keep no reference to their arguments. Connections are reused.
class RemoteClientFactory : public NonCopyable {
 public:
  virtual Result<std::unique_ptr<RemoteDirectory>> open_directory(const Endpoint& endpoint,
                                                                  const FileTransferSettings& settings,
                                                                  CancellationCheck is_cancelled) = 0;
  virtual Result<std::unique_ptr<Mailbox>> open_mailbox(const Endpoint& endpoint,
                                                        const MailSettings& settings,
                                                        CancellationCheck is_cancelled) = 0;
  virtual Result<std::unique_ptr<MailRelay>> open_relay(const Endpoint& endpoint,
                                                        const MailSettings& settings,
                                                        CancellationCheck is_cancelled) = 0;
};

}  // namespace waybill
