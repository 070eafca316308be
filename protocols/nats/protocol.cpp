#include "protocols/nats/protocol.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "gateway/base/limits.hpp"
#include "gateway/base/strings.hpp"

namespace waybill::nats {
namespace {

constexpr std::string_view crlf = "\r\n";
constexpr std::string_view header_version = "NATS/1.0";
// An INFO line lists the servers of a cluster.
constexpr std::size_t max_control_line_bytes = limits::mib;
// Twice the largest max_payload that a server accepts by default.
constexpr std::int64_t max_body_bytes = 128 * limits::mib;

std::unexpected<Error> make_protocol_error(std::string_view line) {
  return make_transient_error(Code::unavailable,
                              "the server sent " + quote(line) + ", which is not the NATS protocol");
}

void parse_headers(std::string_view block, NatsMessage& message) {
  message.has_malformed_headers = !block.starts_with(header_version);
  if (message.has_malformed_headers) return;
  const auto lines = split(block.substr(header_version.size()), '\n');
  if (lines.empty()) return;
  message.status = static_cast<int>(parse_integer(trim(lines.front()).substr(0, 3)).value_or(0));
  for (std::size_t index = 1; index < lines.size(); ++index) {
    const auto line = trim(lines[index]);
    if (line.empty()) continue;
    const auto colon = line.find(':');
    if (colon == std::string_view::npos) {
      message.has_malformed_headers = true;
    } else if (const auto value = trim(line.substr(colon + 1)); !value.empty()) {
      message.headers.add(std::string(trim(line.substr(0, colon))), std::string(value));
    }
  }
}

// The arguments are: subject, subscription id, an optional reply subject, for HMSG the size of the headers,
// and the total size. Returns false if `remaining` does not contain the complete body.
Result<bool> parse_message(ServerOperation& operation, std::string_view& remaining) {
  const bool has_headers = std::exchange(operation.name, "msg") == "hmsg";
  auto arguments = split(operation.arguments, ' ');
  std::erase(arguments, "");
  const std::size_t required_count = has_headers ? 4 : 3;
  if (arguments.size() != required_count && arguments.size() != required_count + 1)
    return make_protocol_error(operation.arguments);
  const auto total_size = parse_integer(arguments.back()).value_or(-1);
  const auto header_size = has_headers ? parse_integer(arguments[arguments.size() - 2]).value_or(-1) : 0;
  if (header_size < 0 || header_size > total_size || total_size > max_body_bytes)
    return make_protocol_error(operation.arguments);
  if (std::ssize(remaining) < total_size + std::ssize(crlf)) return false;
  if (remaining.substr(total_size, crlf.size()) != crlf) return make_protocol_error(operation.arguments);

  auto& message = operation.message;
  message.subject = arguments[0];
  operation.subscription_id = parse_integer(arguments[1]).value_or(0);
  if (arguments.size() > required_count) message.reply_subject = arguments[2];
  if (header_size > 0) parse_headers(remaining.substr(0, header_size), message);
  message.data = remaining.substr(header_size, total_size - header_size);
  remaining.remove_prefix(total_size + crlf.size());
  return true;
}

}  // namespace

Result<std::optional<ServerOperation>> parse_operation(std::string_view& input) {
  const auto line_size = input.find(crlf);
  if (line_size == std::string_view::npos) {
    if (input.size() > max_control_line_bytes) return make_protocol_error(input);
    return std::nullopt;
  }
  const auto line = input.substr(0, line_size);
  const auto name = line.substr(0, line.find_first_of(" \t"));
  ServerOperation operation{to_lowercase(name), std::string(trim(line.substr(name.size())))};
  auto remaining = input.substr(line_size + crlf.size());
  if (operation.name == "msg" || operation.name == "hmsg") {
    if (!WB_TRY(parse_message(operation, remaining))) return std::nullopt;
  }
  input = remaining;
  return operation;
}

Result<std::string> encode_publish(const NatsMessage& message) {
  if (message.subject.empty() ||
      (message.subject + message.reply_subject).find_first_of(" \t\r\n") != std::string::npos)
    return fail(Code::bad_request, "cannot publish on the NATS subject " + quote(message.subject));
  std::string headers;
  for (const auto& [name, value] : message.headers) {
    if (!trim(value).empty())
      headers += fmt::format("{}: {}\r\n", escape_unprintable(name), escape_unprintable(value));
  }
  const auto subjects =
      message.reply_subject.empty() ? message.subject : message.subject + ' ' + message.reply_subject;
  if (headers.empty()) return fmt::format("PUB {} {}\r\n{}\r\n", subjects, message.data.size(), message.data);
  headers = fmt::format("{}\r\n{}\r\n", header_version, headers);
  return fmt::format("HPUB {} {} {}\r\n{}{}\r\n", subjects, headers.size(),
                     headers.size() + message.data.size(), headers, message.data);
}

}  // namespace waybill::nats
