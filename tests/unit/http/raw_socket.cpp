#include "tests/unit/http/raw_socket.hpp"

#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <unistd.h>

namespace waybill::http {
namespace {

sockaddr_in make_socket_address(const char* host, std::uint16_t port) {
  sockaddr_in address{AF_INET, htons(port)};
  inet_pton(AF_INET, host, &address.sin_addr);
  return address;
}

std::unique_ptr<RawSocket> bind_socket(const char* host) {
  auto raw_socket = std::make_unique<RawSocket>(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const auto address = make_socket_address(host, 0);
  EXPECT_EQ(::bind(raw_socket->socket(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  return raw_socket;
}

}  // namespace

RawSocket::RawSocket(int socket) : socket_(socket) {
  const timeval receive_timeout{30, 0};
  setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &receive_timeout, sizeof receive_timeout);
}

RawSocket::~RawSocket() { ::close(socket_); }

std::unique_ptr<RawSocket> RawSocket::connect(std::uint16_t port, const char* source_address) {
  auto raw_socket = bind_socket(source_address);
  const auto address = make_socket_address("127.0.0.1", port);
  EXPECT_EQ(::connect(raw_socket->socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  return raw_socket;
}

std::unique_ptr<RawSocket> RawSocket::reserve_port() { return bind_socket("127.0.0.1"); }

std::unique_ptr<RawSocket> RawSocket::listen() {
  auto raw_socket = reserve_port();
  ::listen(raw_socket->socket_, SOMAXCONN);
  return raw_socket;
}

std::unique_ptr<RawSocket> RawSocket::accept() {
  return std::make_unique<RawSocket>(::accept(socket_, nullptr, nullptr));
}

std::uint16_t RawSocket::port() const {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  getsockname(socket_, reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin_port);
}

bool RawSocket::send(std::string_view bytes) {
  return ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
}

void RawSocket::shutdown_send() { ::shutdown(socket_, SHUT_WR); }

bool RawSocket::read_more() {
  std::array<char, 65536> buffer;
  const auto count = ::recv(socket_, buffer.data(), buffer.size(), 0);
  if (count > 0) read_buffer_.append(buffer.data(), count);
  EXPECT_FALSE(count < 0 && errno == EAGAIN) << "the other side neither spoke nor closed";
  return count > 0;
}

std::string RawSocket::read_exactly(std::size_t size) {
  while (read_buffer_.size() < size && read_more()) continue;
  auto bytes = read_buffer_.substr(0, size);
  read_buffer_.erase(0, size);
  return bytes;
}

std::string RawSocket::read_until(std::string_view delimiter) {
  while (!read_buffer_.contains(delimiter) && read_more()) continue;
  return read_exactly(std::min(read_buffer_.find(delimiter), read_buffer_.size()) + delimiter.size());
}

std::string RawSocket::read_message() {
  constexpr std::string_view name = "Content-Length: ";
  auto header_block = read_until("\r\n\r\n");
  if (!header_block.contains(name)) return header_block;
  return header_block + read_exactly(std::stoul(header_block.substr(header_block.find(name) + name.size())));
}

}  // namespace waybill::http
