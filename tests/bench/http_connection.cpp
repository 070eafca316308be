#include "tests/bench/http_connection.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "gateway/base/limits.hpp"
#include "tests/bench/measure.hpp"
#include "transports/curl/url.hpp"

namespace waybill::bench {
namespace {

SSL_CTX* get_tls_client_context() {
  static const std::shared_ptr<SSL_CTX> context = [] {
    std::shared_ptr<SSL_CTX> new_context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
    SSL_CTX_set_read_ahead(new_context.get(), 1);
    // The groups that curl and Java offer first. Key exchange dominates the handshake cost, so all runs must
    // use the same group.
    SSL_CTX_set1_groups_list(new_context.get(), "X25519:P-256");
    SSL_CTX_set_cert_verify_callback(new_context.get(), [](X509_STORE_CTX*, void*) { return 1; }, nullptr);
    return new_context;
  }();
  return context.get();
}

}  // namespace

std::uint16_t find_free_port() {
  const int socket = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* generic_address = reinterpret_cast<sockaddr*>(&address);
  const bool is_bound =
      ::bind(socket, generic_address, size) == 0 && ::getsockname(socket, generic_address, &size) == 0;
  ::close(socket);
  check(is_bound, "there is no free port");
  return ntohs(address.sin_port);
}

HttpConnection::HttpConnection(const std::string& url) {
  const auto parsed = value_or_throw(curl::Url::parse(url, {"https", "http"}));
  is_tls_ = parsed.scheme == "https";
  peer_ = parsed.peer;
  target_ = parsed.text.substr(parsed.text.find('/', parsed.text.find("//") + 2));
  const auto colon = peer_.rfind(':');
  const auto host = peer_.substr(0, colon);
  address_ = {AF_INET, htons(std::stoi(peer_.substr(colon + 1)))};
  const bool is_numeric =
      inet_pton(AF_INET, host == "localhost" ? "127.0.0.1" : host.c_str(), &address_.sin_addr) == 1;
  check(is_numeric && ntohl(address_.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET,
        "loads go to loopback only, as localhost or 127.x.x.x; " + host + " is neither");
}

std::string HttpConnection::format_request_header(std::string_view method, std::string_view target,
                                                  const Fields& headers, std::uint64_t body_size) const {
  auto text =
      fmt::format("{} {} HTTP/1.1\r\nHost: {}\r\nContent-Length: {}\r\n", method, target, peer_, body_size);
  for (const auto& [name, value] : headers) text.append(name).append(": ").append(value).append("\r\n");
  return text += "\r\n";
}

void HttpConnection::connect() {
  const int descriptor = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  std::shared_ptr<BIO> socket(BIO_new_socket(descriptor, BIO_CLOSE), BIO_free_all);
  const int enabled = 1;
  const timeval socket_timeout{300, 0};
  setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &enabled, sizeof enabled);
  setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &socket_timeout, sizeof socket_timeout);
  setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &socket_timeout, sizeof socket_timeout);
  check(::connect(descriptor, reinterpret_cast<const sockaddr*>(&address_), sizeof address_) == 0,
        "cannot connect to " + peer_);
  if (is_tls_) {
    BIO* tls_layer = BIO_new_ssl(get_tls_client_context(), 1);
    BIO_push(tls_layer, socket.get());
    // The TLS layer is freed first, and then the underlying socket.
    socket = {tls_layer, [socket_layer = socket](BIO* top) {
                BIO_pop(top);
                BIO_free(top);
              }};
    check(BIO_do_handshake(tls_layer) == 1, "the TLS handshake failed with " + peer_);
  }
  socket_ = std::move(socket);
}

bool HttpConnection::send(std::string_view bytes) {
  for (std::size_t byte_count = 0; !bytes.empty(); bytes.remove_prefix(byte_count)) {
    if (BIO_write_ex(socket_.get(), bytes.data(), bytes.size(), &byte_count) != 1) return false;
  }
  return true;
}

bool HttpConnection::send(std::string_view request_prefix, const Stream& body_stream) {
  if (!send(request_prefix)) return false;
  const auto source = body_stream.open();
  for (auto chunk = value_or_throw(source->next()); !chunk.empty(); chunk = value_or_throw(source->next())) {
    if (!send(chunk)) return false;
  }
  return true;
}

std::optional<HttpResponse> HttpConnection::receive_response(BodyMode body_mode) {
  namespace http = boost::beast::http;
  http::response_parser<http::string_body> parser;
  parser.eager(true);
  parser.body_limit(limits::max_document_bytes);
  HttpResponse response;
  std::array<char, 64 * limits::kib> buffer;
  for (std::string input; !parser.is_done();) {
    boost::beast::error_code error;
    if (const int byte_count = BIO_read(socket_.get(), buffer.data(), buffer.size()); byte_count > 0) {
      input.append(buffer.data(), byte_count);
      input.erase(0, parser.put(boost::asio::const_buffer(input.data(), input.size()), error));
    } else {
      if (!parser.got_some()) return std::nullopt;
      parser.put_eof(error);
    }
    if (error && error != http::error::need_more) check(false, peer_ + " answered badly: " + error.message());
    if (body_mode == BodyMode::count_only) {
      response.body_bytes += parser.get().body().size();
      parser.get().body().clear();
    }
  }
  if (!parser.keep_alive()) disconnect();
  response.status = static_cast<int>(parser.get().result_int());
  for (const auto& field : parser.get()) response.headers.add(field.name_string(), field.value());
  response.body = std::move(parser.get().body());
  response.body_bytes += response.body.size();
  return response;
}

HttpResponse HttpConnection::send_request(std::string_view request_prefix, const Stream& body_stream,
                                          BodyMode body_mode) {
  // Some servers close the connection after each response without announcing it, so retry once on a new
  // connection.
  for (bool is_new_connection = false; !is_new_connection; disconnect()) {
    is_new_connection = !socket_;
    if (is_new_connection) connect();
    if (!send(request_prefix, body_stream)) continue;
    if (auto response = receive_response(body_mode)) return std::move(*response);
  }
  throw std::runtime_error(peer_ + " did not answer");
}

}  // namespace waybill::bench
