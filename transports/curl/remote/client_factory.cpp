#include "transports/curl/remote/client_factory.hpp"

#include <map>
#include <mutex>

#include "transports/curl/remote/factories.hpp"

namespace waybill::curl {
namespace {

class CurlClientFactory final : public RemoteClientFactory {
 public:
  Result<std::unique_ptr<RemoteDirectory>> open_directory(const Endpoint& endpoint,
                                                          const FileTransferSettings& settings,
                                                          CancellationCheck is_cancelled) override {
    auto url = WB_TRY(Url::parse(endpoint.url, {"ftp", "ftps", "sftp"}));
    if (!url.text.ends_with('/')) url.text += '/';
    auto& history = get_history(endpoint, settings.ssh);
    return make_remote_directory(pool_,
                                 {endpoint, std::move(url), Code::ftp, settings.allow_cleartext,
                                  std::move(is_cancelled), settings.ssh},
                                 history, settings.max_connections);
  }

  Result<std::unique_ptr<Mailbox>> open_mailbox(const Endpoint& endpoint, const MailSettings& settings,
                                                CancellationCheck is_cancelled) override {
    auto url = WB_TRY(Url::parse(endpoint.url, {"imap", "imaps", "pop3", "pop3s"}));
    const auto make_mailbox = url.scheme.starts_with("imap") ? make_imap_mailbox : make_pop3_mailbox;
    return make_mailbox(
        {endpoint, std::move(url), Code::mail, settings.allow_cleartext, std::move(is_cancelled)});
  }

  Result<std::unique_ptr<MailRelay>> open_relay(const Endpoint& endpoint, const MailSettings& settings,
                                                CancellationCheck is_cancelled) override {
    auto url = WB_TRY(Url::parse(endpoint.url, {"smtp", "smtps"}));
    return make_smtp_relay(
        pool_, {endpoint, std::move(url), Code::mail, settings.allow_cleartext, std::move(is_cancelled)});
  }

 private:
  ServerHistory& get_history(const Endpoint& endpoint, const SshSettings& ssh) {
    const auto login =
        endpoint.credentials ? endpoint.credentials->user + '\n' + endpoint.credentials->password : "";
    const auto login_hash = std::hash<std::string>{}(login + '\n' + ssh.key + ssh.key_password);
    const std::scoped_lock lock(mutex_);
    return histories_[{endpoint.url, login_hash}];
  }

  ConnectionPool pool_;
  std::mutex mutex_;
  std::map<std::pair<std::string, std::size_t>, ServerHistory> histories_;
};

}  // namespace

std::unique_ptr<RemoteClientFactory> make_remote_client_factory() {
  return std::make_unique<CurlClientFactory>();
}

}  // namespace waybill::curl
