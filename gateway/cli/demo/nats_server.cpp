#include "gateway/cli/demo/nats_server.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "db/embedded/server_process.hpp"
#include "gateway/config/files.hpp"
#include "transports/nats/connector.hpp"

namespace waybill::cli {

DemoNatsServer::~DemoNatsServer() {
  connection_.reset();
  if (server_pid_ <= 0) return;
  ::kill(server_pid_, SIGKILL);
  ::waitpid(server_pid_, nullptr, 0);
}

Status DemoNatsServer::spawn_server(const std::filesystem::path& data_directory) {
  const auto log_path = data_directory / "nats.log";
  server_pid_ = ::fork();
  if (server_pid_ < 0) return fail(Code::unavailable, "cannot start a process");
  if (server_pid_ > 0) return {};
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A new session keeps Ctrl-C from reaching the server, so the demo can stop its gateways first.
  ::setsid();
  // Debian installs nats-server in /usr/sbin, which is not on an ordinary user's PATH.
  for (const char* program : {"nats-server", "/usr/sbin/nats-server"}) {
    ::execlp(program, program, "--addr", "127.0.0.1", "--port", "-1", "--jetstream", "--store_dir",
             data_directory.c_str(), "--log", log_path.c_str(), nullptr);
  }
  ::_exit(EXIT_FAILURE);
}

Status DemoNatsServer::start(const std::filesystem::path& data_directory) {
  constexpr std::string_view address_prefix = "client connections on ";
  WB_TRY(spawn_server(data_directory));
  std::string log;
  db::poll_until(limits::broker_timeout, [&] {
    if (::waitpid(server_pid_, nullptr, WNOHANG) == server_pid_) server_pid_ = 0;
    log = config::read_file(data_directory / "nats.log", limits::mib).value_or("");
    return server_pid_ == 0 || log.contains("Server is ready");
  });
  const auto prefix_index = log.find(address_prefix);
  if (server_pid_ == 0 || prefix_index == std::string::npos)
    return fail(Code::unavailable,
                "nats-server did not start; install it, as with `apt install nats-server`");
  const auto address = log.substr(prefix_index + address_prefix.size());
  settings_.urls = {"nats://" + address.substr(0, address.find('\n'))};
  connection_ = WB_TRY(nats::Connection::open(settings_));
  return {};
}

Status DemoNatsServer::publish(nats::NatsMessage message) {
  message.reply_subject = nats::make_inbox_subject();
  auto ack_subscription = WB_TRY(connection_->subscribe(message.reply_subject));
  const auto try_publish = [&] {
    return connection_->publish(message) && ack_subscription.wait_for_message();
  };
  if (db::poll_until(limits::broker_timeout, try_publish)) return {};
  return fail(Code::unavailable, "no stream took " + message.subject);
}

Result<nats::NatsMessage> DemoNatsServer::consume(const std::string& subject_root,
                                                  const std::string& subject) {
  const auto inbox = nats::make_inbox_subject();
  auto messages = WB_TRY(connection_->subscribe(inbox));
  WB_TRY(nats::create_consumer(*connection_, subject_root, subject, "demo", inbox));
  auto message = WB_TRY(messages.wait_for_message());
  WB_TRY(connection_->send_request(message.reply_subject, "+ACK"));
  return message;
}

}  // namespace waybill::cli
