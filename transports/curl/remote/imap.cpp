#include "transports/curl/remote/factories.hpp"
#include "transports/curl/remote/limits.hpp"

namespace waybill::curl {
namespace {

// The digits that follow `label`.
std::string find_digits_after(std::string_view text, std::string_view label) {
  const auto start = text.find(label);
  if (start == std::string_view::npos) return "";
  text.remove_prefix(start + label.size());
  return std::string(text.substr(0, text.find_first_not_of("0123456789")));
}

std::int64_t parse_mail_count(std::string_view status) {
  std::int64_t count = 0;
  for (const auto line : split_nonempty_lines(status)) {
    if (line.ends_with(" EXISTS")) count = parse_integer(find_digits_after(line, "* ")).value_or(0);
  }
  return count;
}

// libcurl cannot fetch with BODY.PEEK, so the mailbox is open read-only until there is something to change.
class ImapMailbox final : public Mailbox {
 public:
  explicit ImapMailbox(Server server) : server_(std::move(server)), mailbox_name_(server_.get_path()) {
    if (mailbox_name_.ends_with('/')) mailbox_name_.pop_back();
    if (mailbox_name_.empty()) mailbox_name_ = "INBOX";
  }

  Status check_connection() override {
    WB_TRY(open("EXAMINE"));
    return {};
  }

  Result<std::vector<std::string>> list_message_ids() override {
    uid_validity_.clear();
    const auto status = WB_TRY(open("EXAMINE"));
    const auto count = parse_mail_count(status);
    std::vector<std::string> ids;
    for (std::int64_t first = 1; first <= count; first += limits::max_uids_per_search) {
      const auto last = std::min(count, first + limits::max_uids_per_search - 1);
      const auto response =
          WB_TRY(run_command("listing the mailbox", "UID SEARCH " + std::to_string(first) + ':' +
                                                        std::to_string(last) + " UNDELETED"));
      for (const auto line : split_nonempty_lines(response)) {
        if (!line.starts_with("* SEARCH")) continue;
        for (const auto uid : split(line, ' ')) {
          if (parse_integer(uid)) ids.push_back((uid_validity_ + '/').append(uid));
        }
      }
    }
    return ids;
  }

  Status download(const std::string& id, Sink& sink) override {
    if (is_writable_) WB_TRY(open("EXAMINE"));
    CommandTransfer transfer(pool_, server_, make_url() + "/;UID=" + extract_uid(id));
    transfer.set_response_sink(sink);
    return transfer.run("download of the mail " + id);
  }

  Status mark_read(const std::vector<std::string>& ids) override {
    return modify_messages("marking mail as read", ids, "STORE", " +FLAGS.SILENT (\\Seen)");
  }

  Status move(const std::vector<std::string>& ids, const std::string& target_mailbox) override {
    const auto try_move = [&] {
      return modify_messages("moving mail to " + quote(target_mailbox), ids, "MOVE",
                             ' ' + quote_argument(target_mailbox));
    };
    auto move_status = try_move();
    if (move_status || !move_status.error().message.contains("[TRYCREATE]")) return move_status;
    WB_TRY(run_command("creating " + quote(target_mailbox), "CREATE " + quote_argument(target_mailbox)));
    return try_move();
  }

  Status remove(const std::vector<std::string>& ids) override {
    WB_TRY(modify_messages("deleting mail", ids, "STORE", " +FLAGS.SILENT (\\Deleted)"));
    return modify_messages("deleting mail", ids, "EXPUNGE", "");
  }

  Status close_session() override { return {}; }

 private:
  static std::string extract_uid(const std::string& id) { return id.substr(id.find('/') + 1); }

  // Includes the UIDVALIDITY, which libcurl checks if it has to reconnect.
  std::string make_url() const {
    return server_.get_root_url() + percent_encode(mailbox_name_) +
           (uid_validity_.empty() ? "" : ";UIDVALIDITY=" + uid_validity_);
  }

  Result<std::string> run_command(const std::string& operation, const std::string& line) {
    CommandTransfer transfer(pool_, server_, make_url());
    // libcurl decodes it as it would a URL.
    transfer.set_option(CURLOPT_CUSTOMREQUEST, percent_encode(line).c_str());
    return transfer.read(operation);
  }

  Result<std::string> open(const std::string& verb) {
    auto status =
        WB_TRY(run_command("opening " + quote(mailbox_name_), verb + ' ' + quote_argument(mailbox_name_)));
    const auto uid_validity = find_digits_after(status, "[UIDVALIDITY ");
    if (uid_validity.empty() || (!uid_validity_.empty() && uid_validity != uid_validity_))
      return make_transient_error(
          Code::mail, server_.url.peer + ": the mailbox's UIDVALIDITY is missing, or has changed");
    uid_validity_ = uid_validity;
    is_writable_ = verb == "SELECT";
    return status;
  }

  Status modify_messages(const std::string& operation, const std::vector<std::string>& ids,
                         const std::string& verb, const std::string& arguments) {
    if (!ids.empty() && !is_writable_) WB_TRY(open("SELECT"));
    std::vector<std::string> uids;
    for (const auto& id : ids) {
      uids.push_back(extract_uid(id));
      if (uids.size() < limits::max_uids_per_command && &id != &ids.back()) continue;
      WB_TRY(
          run_command(operation, join({"UID", verb, join(std::exchange(uids, {}), ",")}, " ") + arguments));
    }
    return {};
  }

  const Server server_;
  std::string mailbox_name_;
  std::string uid_validity_;
  bool is_writable_ = false;
  // A dedicated pool, so that all commands use one connection.
  ConnectionPool pool_;
};

}  // namespace

std::unique_ptr<Mailbox> make_imap_mailbox(Server server) {
  return std::make_unique<ImapMailbox>(std::move(server));
}

}  // namespace waybill::curl
