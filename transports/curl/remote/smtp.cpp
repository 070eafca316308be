#include "transports/curl/remote/factories.hpp"

namespace waybill::curl {
namespace {

class SmtpRelay final : public MailRelay {
 public:
  SmtpRelay(ConnectionPool& pool, Server server) : pool_(pool), server_(std::move(server)) {}

  Status check_connection() override {
    CommandTransfer transfer(pool_, server_, server_.url.text);
    transfer.set_option(CURLOPT_CUSTOMREQUEST, "NOOP");
    return transfer.run("NOOP");
  }

  Result<std::string> send(const std::string& from, const std::string& to, const Stream& message) override {
    CommandTransfer transfer(pool_, server_, server_.url.text);
    transfer.set_option(CURLOPT_MAIL_FROM, from.c_str());
    transfer.set_list_option(CURLOPT_MAIL_RCPT, {to});
    transfer.set_upload_body(message);
    WB_TRY(transfer.run("mail from " + from + " to " + to));
    return server_.url.peer + " answered " + escape_unprintable(transfer.get_last_reply());
  }

 private:
  ConnectionPool& pool_;
  const Server server_;
};

}  // namespace

std::unique_ptr<MailRelay> make_smtp_relay(ConnectionPool& pool, Server server) {
  return std::make_unique<SmtpRelay>(pool, std::move(server));
}

}  // namespace waybill::curl
