#include "transports/http/server.hpp"

#include <netinet/tcp.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <boost/asio/basic_socket_acceptor.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <csignal>

#include "transports/http/connection.hpp"

namespace waybill::http {
namespace {

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;
using Executor = asio::io_context::executor_type;

// The default soft limit of 1,024 descriptors is too low. Returns the share of the new limit that one port
// may use.
std::size_t raise_descriptor_limit() {
  constexpr rlim_t target_descriptor_limit = 65536;
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::max(limit.rlim_cur, std::min(limit.rlim_max, target_descriptor_limit));
  ::setrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur / 3;
}

void set_socket_option(int socket, int level, int name, int value) {
  ::setsockopt(socket, level, name, &value, sizeof value);
}

Client make_client(asio::ip::address address) {
  if (address.is_v6() && address.to_v6().is_v4_mapped()) {
    address = asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6());
  }
  auto text = address.to_string();
  if (address.is_v4()) return {text, text};
  auto bytes = address.to_v6().to_bytes();
  std::fill(bytes.begin() + bytes.size() / 2, bytes.end(), 0);
  return {text, asio::ip::address_v6(bytes).to_string()};
}

class AsioServer final : public Server {
 public:
  AsioServer(const limits::HttpServer& port_limits, std::optional<TlsIdentity> tls)
      : server_state_(std::make_shared<ServerState>(port_limits)),
        tls_(std::move(tls)),
        acceptor_(add_event_loop()) {
    // Handlers do most of the work, so half the cores are enough for handshakes and parsing.
    const auto loop_count = std::clamp(std::thread::hardware_concurrency() / 2, 1U, 8U);
    while (server_state_->event_loops.size() < loop_count) add_event_loop();
  }
  ~AsioServer() override { stop(Duration::zero()); }

  void listen(const ListenSettings& listen_settings) {
    asio::ip::basic_resolver<Tcp, Executor> resolver(acceptor_.get_executor());
    const auto endpoints = resolver.resolve(listen_settings.address, std::to_string(listen_settings.port),
                                            Tcp::resolver::passive);
    // For a name such as localhost, IPv4 is what most clients can reach.
    const auto ipv4_entry = std::find_if(endpoints.begin(), endpoints.end(), [](const auto& entry) {
      return entry.endpoint().address().is_v4();
    });
    const auto endpoint = (ipv4_entry == endpoints.end() ? endpoints.begin() : ipv4_entry)->endpoint();
    protocol_ = endpoint.protocol();
    // Asio's open() and accept() do not set close-on-exec, and would leak descriptors to child processes.
    const int socket = ::socket(protocol_.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (socket < 0) throw boost::system::system_error(errno, boost::system::system_category());
    acceptor_.assign(protocol_, socket);
    set_socket_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
    // Accepted sockets inherit these options. TCP_NOTSENT_LOWAT keeps kernel buffering from hiding a slow
    // reader's transfer rate.
    set_socket_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    set_socket_option(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, limits::chunk_bytes);
    acceptor_.bind(endpoint);
    acceptor_.listen();
    port_ = acceptor_.local_endpoint().port();
  }

  std::uint16_t get_port() const override { return port_; }

  void serve(HttpHandler handler) override {
    server_state_->handler = std::move(handler);
    for (auto& loop : server_state_->event_loops) {
      // A handler's exception leaves run(), which may be called again.
      threads_.emplace_back([&loop] {
        while (!call_catching_exceptions([&] { loop.run(); })) {
        }
      });
    }
    deadline_task_.emplace([this] { return check_deadlines(); });
  }

  void stop(Duration grace_period) override {
    if (server_state_->is_stopping.exchange(true)) return;
    {
      const std::scoped_lock lock(mutex_);
      boost::system::error_code ignored;
      acceptor_.close(ignored);
    }
    const auto deadline = Clock::now() + grace_period;
    while (!close_idle_connections() && Clock::now() < deadline) std::this_thread::sleep_for(Duration(5));
    for (const auto& connection : list_connections()) connection->close_now();
    deadline_task_.reset();
    work_guards_.clear();
    threads_.clear();
    server_state_->handler_threads.drain();
    server_state_->upload_threads.drain();
    server_state_->sender_threads.drain();
    server_state_->handler = nullptr;
  }

 private:
  Executor add_event_loop() {
    return work_guards_.emplace_back(server_state_->event_loops.emplace_back(1).get_executor())
        .get_executor();
  }

  std::vector<std::shared_ptr<Connection>> list_connections() {
    const std::scoped_lock lock(mutex_);
    std::erase_if(connections_, [](const auto& connection) { return connection.expired(); });
    std::vector<std::shared_ptr<Connection>> live_connections;
    for (const auto& connection : connections_) {
      if (auto live_connection = connection.lock()) live_connections.push_back(std::move(live_connection));
    }
    return live_connections;
  }

  // Returns true if no connection remains open.
  bool close_idle_connections() {
    return std::ranges::count_if(list_connections(),
                                 [](const auto& connection) { return !connection->close_if_idle(); }) == 0;
  }

  // One periodic scan of all connections is cheaper than a timer for every read and write.
  Duration check_deadlines() {
    const auto current_time = Clock::now();
    for (const auto& connection : list_connections()) connection->check_deadline(current_time);
    const std::scoped_lock lock(mutex_);
    if (!is_accepting_) wait_for_connections();
    return std::min<Duration>(std::chrono::seconds(1), server_state_->limits.header_timeout / 4);
  }

  void wait_for_connections() {
    if (server_state_->is_stopping) return;
    is_accepting_ = true;
    acceptor_.async_wait(Socket::wait_read, [this](const boost::system::error_code&) {
      const std::scoped_lock lock(mutex_);
      is_accepting_ = false;
      // After a failure, an immediate retry would spin; check_deadlines() retries instead.
      if (!server_state_->is_stopping && accept_pending_connections()) wait_for_connections();
    });
  }

  bool accept_pending_connections() {
    constexpr int max_consecutive_accepts = 32;
    for (int accept_count = 0; accept_count < max_consecutive_accepts; ++accept_count) {
      Tcp::endpoint peer;
      auto size = static_cast<socklen_t>(peer.capacity());
      const int socket =
          ::accept4(acceptor_.native_handle(), peer.data(), &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
      if (socket >= 0) {
        start_connection(socket, make_client(peer.address()));
      } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
        log_throttled_warning("cannot accept connections: " + std::generic_category().message(errno));
        return false;
      } else if (errno == EAGAIN) {
        break;
      }
    }
    return true;
  }

  void start_connection(int descriptor, Client client) {
    Socket socket(work_guards_[accepted_count_++ % work_guards_.size()].get_executor());
    boost::system::error_code error;
    client.connection_permit = server_state_->connection_quota.try_acquire(client.quota_key);
    if (client.connection_permit) socket.assign(protocol_, descriptor, error);
    if (!socket.is_open()) {
      ::close(descriptor);
      return log_throttled_warning("too many connections; refusing those from " + client.address);
    }
    auto session = tls_ ? tls_->start_session(descriptor) : nullptr;
    const auto connection =
        std::make_shared<Connection>(server_state_, std::move(socket), std::move(session), std::move(client));
    connections_.push_back(connection);
    connection->start();
  }

  void log_throttled_warning(const std::string& text) {
    if (Clock::now() < next_warning_time_) return;
    next_warning_time_ = Clock::now() + std::chrono::seconds(10);
    spdlog::warn("port {}: {}", port_, text);
  }

  std::shared_ptr<ServerState> server_state_;
  std::vector<asio::executor_work_guard<Executor>> work_guards_;
  Tcp protocol_ = Tcp::v4();
  std::uint16_t port_ = 0;

  // Guards the members from tls_ to next_warning_time_.
  std::mutex mutex_;
  std::optional<TlsIdentity> tls_;
  asio::basic_socket_acceptor<Tcp, Executor> acceptor_;
  bool is_accepting_ = false;
  std::size_t accepted_count_ = 0;
  std::vector<std::weak_ptr<Connection>> connections_;
  Clock::time_point next_warning_time_;

  std::vector<std::jthread> threads_;
  std::optional<PeriodicTask> deadline_task_;
};

}  // namespace

Result<std::unique_ptr<Server>> Server::bind(const ServerOptions& options) {
  // OpenSSL writes to sockets with write(), which raises SIGPIPE when the client has disconnected.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  std::optional<TlsIdentity> tls;
  if (options.listen_settings.tls)
    tls = WB_TRY(TlsIdentity::load(*options.listen_settings.tls, options.request_client_certificates));
  auto port_limits = options.limits;
  port_limits.max_connections = std::min(port_limits.max_connections, raise_descriptor_limit());
  try {
    auto server = std::make_unique<AsioServer>(port_limits, std::move(tls));
    server->listen(options.listen_settings);
    return server;
  } catch (const boost::system::system_error& error) {
    return fail(Code::configuration,
                fmt::format("cannot listen on {}:{}: {}", options.listen_settings.address,
                            options.listen_settings.port, error.code().message()));
  }
}

}  // namespace waybill::http
