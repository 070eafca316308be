#include <algorithm>
#include <condition_variable>
#include <functional>
#include <mutex>

#include "transports/curl/remote/factories.hpp"
#include "transports/curl/remote/ftp_replies.hpp"
#include "transports/curl/remote/limits.hpp"
#include "transports/curl/remote/listing.hpp"

namespace waybill::curl {
namespace {

Status check_path(const std::string& path) {
  if (std::ranges::none_of(path, [](unsigned char c) { return c < ' '; })) return {};
  return fail(Code::ftp,
              "the name " + quote(path) + " has a control character, and cannot stand in a command");
}

FileAttributes read_file_attributes(const CommandTransfer& transfer) {
  FileAttributes attributes;
  // Virtual file systems report the epoch for a time that they do not have.
  if (const auto seconds = transfer.get_int64_info(CURLINFO_FILETIME_T); seconds > 0)
    attributes.modified_at = Time(std::chrono::seconds(seconds));
  if (const auto size = transfer.get_int64_info(CURLINFO_CONTENT_LENGTH_DOWNLOAD_T); size >= 0)
    attributes.size = size;
  return attributes;
}

// Limits concurrent sessions, and lowers the limit when the server rejects one while it serves others.
class SessionLimiter {
 public:
  explicit SessionLimiter(int max_sessions) : max_sessions_(max_sessions) {}

  void acquire() {
    std::unique_lock lock(mutex_);
    released_.wait(lock, [&] { return session_count_ < max_sessions_; });
    ++session_count_;
  }

  // True if the rejected session should be tried again under the lower limit.
  bool release(bool is_rejected) {
    const std::scoped_lock lock(mutex_);
    --session_count_;
    released_.notify_all();
    if (!is_rejected || session_count_ == 0) return false;
    max_sessions_ = std::min(max_sessions_, session_count_);
    return true;
  }

 private:
  std::mutex mutex_;
  std::condition_variable released_;
  int max_sessions_;
  int session_count_ = 0;
};

// libcurl's defaults are the right ones: binary type, EPSV first, and the address in a PASV reply ignored.
class CurlRemoteDirectory final : public RemoteDirectory {
 public:
  CurlRemoteDirectory(ConnectionPool& pool, Server server, ServerHistory& history, int max_connections)
      : pool_(pool), server_(std::move(server)), history_(history), session_limiter_(max_connections) {}

  Status check_connection() override {
    // Over SFTP only a listing proves that the directory exists.
    return is_sftp() ? fetch_listing("", ListCommand::names).result.status
                     : run_commands("entering the directory", {}).status;
  }

  Result<std::vector<ListedFile>> list_files(const std::string& subdirectory) override {
    const auto lines = fetch_listing(subdirectory, ListCommand::long_format);
    const auto& lines_status = lines.result.status;
    if (!lines_status && (lines.result.reply == FailureReply::none || is_sftp())) WB_TRY(lines_status);
    const auto names = fetch_listing(subdirectory, ListCommand::names);
    if (names.result.reply == FailureReply::none) WB_TRY(names.result.status);
    if (!lines_status && names.text.empty() && !reports_empty_directory(lines.reply)) WB_TRY(lines_status);
    auto listing = parse_listing(names.text, lines.text);
    if (names.result.status || listing.unparsed_line.empty()) return std::move(listing.files);
    const auto machine_listing = fetch_listing(subdirectory, ListCommand::machine_format);
    if (machine_listing.result.status) return parse_listing("", machine_listing.text).files;
    auto error = names.result.status.error();
    error.message += "; and the format of the LIST line " + quote(listing.unparsed_line) + " is not known";
    return std::unexpected(std::move(error));
  }

  Result<FileStat> stat_file(const std::string& path) override {
    FileStat stat;
    const auto result = run_on_path(pool_, path, [&](CommandTransfer& transfer) -> Status {
      transfer.set_option(CURLOPT_NOBODY, 1L);
      transfer.set_option(CURLOPT_FILETIME, 1L);
      auto status = transfer.run("looking at " + quote(path));
      if (!status && transfer.classify_failure() == FailureReply::none) return status;
      // Over FTP any other failure is that of CWD.
      if (!status && !is_sftp() && transfer.get_result_code() != CURLE_REMOTE_FILE_NOT_FOUND) return status;
      stat = is_sftp() ? interpret_sftp_stat(transfer) : interpret_ftp_stat(transfer);
      return {};
    });
    WB_TRY(result.status);
    return stat;
  }

  bool stat_opens_file() const override { return is_sftp(); }

  CommandResult download(const ListedFile& file, Sink& sink) override {
    // libcurl treats a reused connection that yields no byte as dead, and 8.14 leaks its SSH session.
    ConnectionPool temporary_pool;
    FileAttributes attributes;
    auto result = run_on_path(
        is_sftp() && file.size == 0 ? temporary_pool : pool_, file.name, [&](CommandTransfer& transfer) {
          // Over FTP, libcurl would interpret a rejected SIZE as a missing file.
          transfer.set_option(is_sftp() ? CURLOPT_FILETIME : CURLOPT_IGNORE_CONTENT_LENGTH, 1L);
          transfer.set_response_sink(sink);
          auto status = transfer.run("download of " + quote(file.name));
          if (is_sftp()) attributes = interpret_sftp_stat(transfer).attributes;
          return status;
        });
    result.attributes = attributes;
    return result;
  }

  CommandResult upload(const std::string& path, const Stream& content) override {
    return run_on_path(pool_, path, [&](CommandTransfer& transfer) {
      transfer.set_upload_body(content);
      return transfer.run("upload of " + quote(path));
    });
  }

  CommandResult rename(const std::string& from, const std::string& to) override {
    if (auto path_status = check_path(from + to); !path_status)
      return {std::move(path_status), FailureReply::rejected};
    const auto operation = "renaming to " + quote(to);
    if (is_sftp())
      return run_commands(operation, {"rename " + make_sftp_argument(from) + ' ' + make_sftp_argument(to)});
    return run_commands(operation, {"RNFR " + from, "RNTO " + to});
  }

  CommandResult remove(const std::string& path) override {
    if (auto path_status = check_path(path); !path_status)
      return {std::move(path_status), FailureReply::rejected};
    return run_commands("deleting " + quote(path),
                        {is_sftp() ? "rm " + make_sftp_argument(path) : "DELE " + path});
  }

  Status try_create_directory(const std::string& path) override {
    WB_TRY(check_path(path));
    return run_commands("creating " + quote(path),
                        {is_sftp() ? "*mkdir " + make_sftp_argument(path) : "*MKD " + path})
        .status;
  }

 private:
  enum class ListCommand { names, long_format, machine_format };
  struct RawListing {
    CommandResult result;
    std::string text;
    std::string reply;
  };

  bool is_sftp() const { return server_.url.scheme == "sftp"; }

  Result<std::string> make_url(const std::string& path) const {
    WB_TRY(check_path(path));
    std::vector<std::string> segments;
    for (const auto segment : split(path, '/')) segments.push_back(percent_encode(segment));
    return server_.url.text + join(segments, "/");
  }

  // SFTP has no working directory, and resolves a relative path against the user's home directory.
  std::string make_sftp_argument(const std::string& path) const {
    const auto directory = server_.get_path();
    return quote_argument((directory.starts_with("~/") ? "./" + directory.substr(2) : '/' + directory) +
                          path);
  }

  CommandResult run_on_path(ConnectionPool& pool, const std::string& path,
                            const std::function<Status(CommandTransfer&)>& request) {
    const auto url = make_url(path);
    if (!url) return {std::unexpected(url.error()), FailureReply::rejected};
    while (true) {
      session_limiter_.acquire();
      CommandResult result;
      bool is_rejected = false;
      {
        CommandTransfer transfer(pool, server_, *url);
        result.status = request(transfer);
        if (transfer.is_logged_in()) history_.logged_in_at = now();
        if (!result.status) result.reply = classify_failure(transfer);
        is_rejected = !result.status && transfer.is_session_rejected();
        if (is_rejected && transfer.get_result_code() == CURLE_LOGIN_DENIED &&
            now() < history_.logged_in_at.load() + limits::recent_login_window) {
          result.status.error().retry = true;
        }
      }
      if (!session_limiter_.release(is_rejected)) return result;
    }
  }

  // A 550 reply to CWD or RNTO does not refer to the requested file.
  FailureReply classify_failure(const CommandTransfer& transfer) const {
    const auto reply = transfer.classify_failure();
    if (is_sftp() || reply == FailureReply::none) return reply;
    const auto accepts_rnfr = [](const std::string& line) { return line.starts_with("350"); };
    const bool is_about_other_path = transfer.get_result_code() == CURLE_REMOTE_ACCESS_DENIED ||
                                     std::ranges::any_of(transfer.get_replies(), accepts_rnfr);
    return is_about_other_path ? FailureReply::rejected : reply;
  }

  static FileStat interpret_sftp_stat(const CommandTransfer& transfer) {
    FileStat stat{.attributes = read_file_attributes(transfer)};
    const bool is_opened = transfer.get_result_code() == CURLE_OK;
    // libcurl takes a size of zero for an unknown one. A time shows that the server answers a stat.
    if (is_opened && stat.attributes.modified_at) stat.attributes.size = stat.attributes.size.value_or(0);
    if (transfer.get_result_code() == CURLE_REMOTE_FILE_NOT_FOUND && !stat.attributes.modified_at)
      return {Presence::absent, {}, true};
    if (is_opened || stat.attributes.modified_at) stat.presence = Presence::present;
    return stat;
  }

  // libcurl sends MDTM and then SIZE, among commands whose replies have other codes.
  FileStat interpret_ftp_stat(const CommandTransfer& transfer) {
    auto replies = transfer.get_replies();
    std::erase_if(replies,
                  [](const std::string& reply) { return !reply.starts_with("213") && reply.front() < '4'; });
    replies.resize(2);
    FileStat stat{.attributes = read_file_attributes(transfer)};
    for (auto [reply, is_supported] :
         {std::pair(&replies[0], &history_.supports_mdtm), std::pair(&replies[1], &history_.supports_size)}) {
      const auto failure = classify_reply(*reply);
      if (reply->starts_with("213")) {
        *is_supported = true;
        stat.presence = Presence::present;
      } else if (failure == FailureReply::not_found || failure == FailureReply::unavailable) {
        stat.reported_missing = true;
        if (*is_supported && stat.presence == Presence::unknown) stat.presence = Presence::absent;
      }
    }
    if (stat.presence == Presence::present) stat.reported_missing = false;
    return stat;
  }

  CommandResult run_commands(const std::string& operation, const std::vector<std::string>& lines) {
    return run_on_path(pool_, "", [&](CommandTransfer& transfer) {
      transfer.set_option(CURLOPT_NOBODY, 1L);
      // FTP commands must be sent after libcurl has changed to the directory.
      transfer.set_list_option(is_sftp() ? CURLOPT_QUOTE : CURLOPT_POSTQUOTE, lines);
      return transfer.run(operation);
    });
  }

  RawListing fetch_listing(const std::string& subdirectory, ListCommand list_command) {
    RawListing listing;
    listing.result = run_on_path(
        pool_, subdirectory.empty() ? "" : subdirectory + '/', [&](CommandTransfer& transfer) -> Status {
          transfer.set_option(CURLOPT_DIRLISTONLY, static_cast<long>(list_command == ListCommand::names));
          if (list_command == ListCommand::machine_format) transfer.set_option(CURLOPT_CUSTOMREQUEST, "MLSD");
          auto text = transfer.read("listing the directory");
          listing.reply = transfer.get_last_reply();
          listing.text = WB_TRY(std::move(text));
          // libcurl interprets 450 as an empty directory, and vsftpd replies 226 for one that it cannot read.
          if (!listing.reply.starts_with("450") && !listing.reply.contains("failed to open directory"))
            return {};
          return make_transient_error(Code::ftp, server_.url.peer + ": listing the directory refused: " +
                                                     escape_unprintable(listing.reply));
        });
    return listing;
  }

  ConnectionPool& pool_;
  const Server server_;
  ServerHistory& history_;
  SessionLimiter session_limiter_;
};

}  // namespace

std::unique_ptr<RemoteDirectory> make_remote_directory(ConnectionPool& pool, Server server,
                                                       ServerHistory& history, int max_connections) {
  return std::make_unique<CurlRemoteDirectory>(pool, std::move(server), history, max_connections);
}

}  // namespace waybill::curl
