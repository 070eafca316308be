#include "transports/broker/socket.hpp"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <poll.h>

#include <boost/url/parse.hpp>

namespace waybill::broker {
namespace {

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

Owned<BIO> make_memory_bio(const std::string& pem) {
  return {BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free_all};
}

std::vector<Owned<X509>> parse_certificates(const std::string& pem) {
  std::vector<Owned<X509>> certificates;
  const auto reader = make_memory_bio(pem);
  while (auto* certificate = PEM_read_bio_X509(reader.get(), nullptr, nullptr, nullptr))
    certificates.emplace_back(certificate, X509_free);
  ERR_clear_error();
  return certificates;
}

bool use_client_certificate(SSL_CTX* context, const KeyPair& pair) {
  const auto chain = parse_certificates(pair.certificate);
  const Owned<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(make_memory_bio(pair.key).get(), nullptr, nullptr, nullptr), EVP_PKEY_free);
  if (chain.empty() || SSL_CTX_use_certificate(context, chain.front().get()) != 1) return false;
  for (const auto& issuer : std::span(chain).subspan(1)) SSL_CTX_add1_chain_cert(context, issuer.get());
  return SSL_CTX_use_PrivateKey(context, key.get()) == 1;
}

std::string get_default_port(std::string_view scheme) {
  if (scheme == "nats" || scheme == "tls") return "4222";
  if (scheme.starts_with("stomp")) return scheme == "stomp" ? "61613" : "61612";
  return scheme == "amqp" ? "5672" : "5671";
}

}  // namespace

Socket::Socket(BIO* chain, std::string host) : chain_(chain), host_(std::move(host)) {}

Socket::~Socket() { BIO_free_all(chain_); }

Result<std::unique_ptr<Socket>> Socket::connect(const std::string& url) {
  const auto address = boost::urls::parse_uri(url).value();
  const std::string_view scheme = address.scheme();
  const auto port = address.has_port() ? std::string(address.port()) : get_default_port(scheme);
  auto* tcp = BIO_new_connect((address.host() + ':' + port).c_str());
  auto socket = std::make_unique<Socket>(tcp, address.host_address());
  BIO_set_conn_mode(tcp, BIO_SOCK_NONBLOCK | BIO_SOCK_NODELAY | BIO_SOCK_KEEPALIVE);
  WB_TRY(socket->perform_handshake());
  socket->descriptor_ = static_cast<int>(BIO_get_fd(tcp, nullptr));
  ::fcntl(socket->descriptor_, F_SETFD, FD_CLOEXEC);
  return socket;
}

Status Socket::start_tls(const BridgeSettings& settings) {
  const Owned<SSL_CTX> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  if (settings.trusted_certificates.empty()) SSL_CTX_set_default_verify_paths(context.get());
  auto* roots = SSL_CTX_get_cert_store(context.get());
  for (const auto& root : parse_certificates(settings.trusted_certificates))
    X509_STORE_add_cert(roots, root.get());
  // Allows the broker's own certificate as the trust anchor.
  X509_STORE_set_flags(roots, X509_V_FLAG_PARTIAL_CHAIN);
  if (settings.client_certificate && !use_client_certificate(context.get(), *settings.client_certificate))
    return make_socket_error();
  chain_ = BIO_push(BIO_new_ssl(context.get(), 1), chain_);
  SSL* session = nullptr;
  BIO_get_ssl(chain_, &session);
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host_.c_str()) != 1) {
    SSL_set_tlsext_host_name(session, host_.c_str());
    if (SSL_set1_host(session, host_.c_str()) != 1) return make_socket_error();
  }
  return perform_handshake();
}

Status Socket::perform_handshake() {
  const auto deadline = now() + limits::broker_connect_timeout;
  ERR_clear_error();
  while (BIO_do_handshake(chain_) <= 0) {
    if (!BIO_should_retry(chain_)) return make_socket_error();
    if (now() >= deadline || !wait_until_ready(deadline))
      return make_broker_error("no answer within " + format_duration(limits::broker_connect_timeout));
  }
  return {};
}

bool Socket::wait_until_ready(Time deadline) {
  pollfd poll_request{static_cast<int>(BIO_get_fd(chain_, nullptr)),
                      static_cast<short>(BIO_should_read(chain_) ? POLLIN : POLLOUT)};
  const auto remaining_time = std::max(std::chrono::ceil<Duration>(deadline - now()), Duration());
  return TEMP_FAILURE_RETRY(::poll(&poll_request, 1, static_cast<int>(remaining_time.count()))) > 0;
}

void Socket::wait_until_readable(Duration timeout) const {
  pollfd request{descriptor_, POLLIN};
  ::poll(&request, 1, static_cast<int>(timeout.count()));
}

Status Socket::guard_writes(const LeaseCheck& check_lease, const std::function<Status()>& operation) {
  write_guard_ = check_lease;
  auto status = operation();
  write_guard_ = nullptr;
  return status;
}

Result<std::string_view> Socket::read(Duration timeout) {
  const auto deadline = now() + timeout;
  std::size_t count = 0;
  ERR_clear_error();
  while (BIO_read_ex(chain_, buffer_.data(), buffer_.size(), &count) != 1) {
    if (!BIO_should_retry(chain_)) return make_socket_error();
    if (now() >= deadline || !wait_until_ready(deadline)) return "";
  }
  return std::string_view(buffer_).substr(0, count);
}

Status Socket::write(std::string_view bytes) {
  // Progress does not extend the deadline, so a broker that reads a few bytes at a time cannot block the
  // bridge.
  constexpr std::size_t min_write_bytes_per_second = 32 * limits::kib;
  const auto deadline =
      now() + limits::broker_timeout + std::chrono::seconds(bytes.size() / min_write_bytes_per_second);
  ERR_clear_error();
  while (!bytes.empty()) {
    if (write_guard_) WB_TRY(write_guard_());
    if (std::size_t count = 0; BIO_write_ex(chain_, bytes.data(), bytes.size(), &count) == 1) {
      bytes.remove_prefix(count);
    } else if (!BIO_should_retry(chain_)) {
      return make_socket_error();
    } else if (now() >= deadline ||
               !wait_until_ready(std::min<Time>(deadline, now() + limits::broker_timeout))) {
      return make_broker_error("the broker has stopped reading; is its disk or memory full?");
    }
  }
  return {};
}

std::unexpected<Error> Socket::make_socket_error() const {
  const auto code = ERR_get_error();
  ERR_clear_error();
  SSL* session = nullptr;
  if (BIO_method_type(chain_) == BIO_TYPE_SSL) BIO_get_ssl(chain_, &session);
  if (session != nullptr && SSL_get_verify_result(session) != X509_V_OK) {
    return make_broker_error(std::string("the broker's certificate is not trusted: ") +
                             X509_verify_cert_error_string(SSL_get_verify_result(session)));
  }
  if (ERR_SYSTEM_ERROR(code)) return make_broker_error(std::generic_category().message(ERR_GET_REASON(code)));
  if (ERR_GET_LIB(code) == ERR_LIB_BIO && ERR_GET_REASON(code) == ERR_R_SYS_LIB)
    return make_broker_error("the host's name cannot be resolved");
  const char* reason = code == 0 ? nullptr : ERR_reason_error_string(code);
  return make_broker_error(reason != nullptr ? reason : "the broker closed the connection");
}

}  // namespace waybill::broker
