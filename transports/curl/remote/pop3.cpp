#include <map>

#include "transports/curl/remote/factories.hpp"

namespace waybill::curl {
namespace {

// A session sees the mailbox as it was at the login, and assigns its own message numbers. It is therefore
// bound to one connection, and ends if that is lost.
class Pop3Mailbox final : public Mailbox {
 public:
  explicit Pop3Mailbox(Server server) : server_(std::move(server)) {}

  Status check_connection() override {
    WB_TRY(list_message_ids());
    return close_session();
  }

  Result<std::vector<std::string>> list_message_ids() override {
    message_numbers_.clear();
    CommandTransfer transfer(session_pool_.emplace(), server_, server_.get_root_url());
    transfer.set_option(CURLOPT_CUSTOMREQUEST, "UIDL");
    const auto listing = WB_TRY(transfer.read("listing the mailbox"));
    std::vector<std::string> ids;
    for (const auto line : split_nonempty_lines(listing)) {
      const auto tokens = split(trim(line), ' ');
      const auto number = parse_integer(tokens.front());
      if (number && tokens.size() > 1 && message_numbers_.emplace(tokens.back(), *number).second)
        ids.emplace_back(tokens.back());
    }
    return ids;
  }

  Status download(const std::string& id, Sink& sink) override {
    return run_command("download of the mail " + quote(id), "RETR " + get_message_number(id), &sink);
  }

  Status mark_read(const std::vector<std::string>& /*ids*/) override { return {}; }
  Status move(const std::vector<std::string>& /*ids*/, const std::string& /*directory*/) override {
    return {};
  }

  Status remove(const std::vector<std::string>& ids) override {
    for (const auto& id : ids)
      WB_TRY(run_command("deleting the mail " + quote(id), "DELE " + get_message_number(id)));
    return {};
  }

  Status close_session() override {
    auto status = run_command("ending the session", "QUIT");
    session_pool_.reset();
    return status;
  }

 private:
  std::string get_message_number(const std::string& id) const {
    return std::to_string(message_numbers_.at(id));
  }

  Status run_command(const std::string& operation, const std::string& line, Sink* body = nullptr) {
    CommandTransfer transfer(session_pool_.value(), server_, server_.get_root_url());
    transfer.set_option(CURLOPT_CUSTOMREQUEST, line.c_str());
    transfer.set_option(CURLOPT_NOBODY, static_cast<long>(body == nullptr));
    if (body != nullptr) transfer.set_response_sink(*body);
    transfer.set_option(CURLOPT_MAXAGE_CONN,
                        static_cast<long>(std::chrono::seconds(std::chrono::days(1)).count()));
    transfer.set_option(
        CURLOPT_OPENSOCKETFUNCTION,
        +[](void*, curlsocktype, curl_sockaddr*) -> curl_socket_t { return CURL_SOCKET_BAD; });
    auto status = transfer.run(operation);
    if (transfer.get_result_code() != CURLE_COULDNT_CONNECT) return status;
    return make_transient_error(Code::mail, server_.url.peer + ": the session broke off before " + operation);
  }

  const Server server_;
  std::map<std::string, std::int64_t> message_numbers_;
  std::optional<ConnectionPool> session_pool_;
};

}  // namespace

std::unique_ptr<Mailbox> make_pop3_mailbox(Server server) {
  return std::make_unique<Pop3Mailbox>(std::move(server));
}

}  // namespace waybill::curl
