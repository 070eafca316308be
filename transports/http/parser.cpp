#include "transports/http/parser.hpp"

#include <fmt/core.h>

#include <charconv>

#include "gateway/base/strings.hpp"
#include "transports/http/limits.hpp"

namespace waybill::http {
namespace {

using ParseError = boost::beast::http::error;

// Boost.URL would reject characters that clients send unescaped, such as a subject's '>' and UTF-8.
std::optional<std::string> percent_decode(std::string_view text, char plus_replacement) {
  std::string decoded;
  decoded.reserve(text.size());
  for (std::size_t index = 0; index < text.size(); ++index) {
    if (text[index] != '%') {
      decoded += text[index] == '+' ? plus_replacement : text[index];
      continue;
    }
    const auto digits = text.substr(index + 1, 2);
    unsigned char byte = 0;
    if (std::from_chars(digits.begin(), digits.end(), byte, 16).ptr - digits.begin() != 2)
      return std::nullopt;
    decoded += static_cast<char>(byte);
    index += 2;
  }
  return decoded;
}

std::pair<std::string_view, std::string_view> split_at_separator(std::string_view text, char separator) {
  const auto index = text.find(separator);
  if (index == std::string_view::npos) return {text, {}};
  return {text.substr(0, index), text.substr(index + 1)};
}

std::optional<RequestError> parse_request_target(std::string_view target, HttpRequest& request) {
  const auto make_escape_error = [] {
    return RequestError{400, "the URL has a % without two hexadecimal digits; write a percent sign as %25"};
  };
  auto [path, query] = split_at_separator(target, '?');
  if (const auto scheme = path.find("://"); !path.starts_with('/') && scheme != std::string_view::npos) {
    const auto slash = path.find('/', scheme + 3);
    path = slash == std::string_view::npos ? "/" : path.substr(slash);
  }
  auto decoded_path = percent_decode(path, '+');
  if (!decoded_path) return make_escape_error();
  request.path = std::move(*decoded_path);

  for (const auto parameter : split(query, '&')) {
    if (parameter.empty()) continue;
    if (request.query.size() == limits::max_http_query_parameter_count) {
      return RequestError{
          414, fmt::format("the query has more than {} parameters", limits::max_http_query_parameter_count)};
    }
    const auto [raw_name, raw_value] = split_at_separator(parameter, '=');
    auto name = percent_decode(raw_name, ' ');
    auto value = percent_decode(raw_value, ' ');
    if (!name || !value) return make_escape_error();
    request.query.add(std::move(*name), std::move(*value));
  }
  return std::nullopt;
}

RequestError make_request_error(const boost::beast::error_code& error_code) {
  if (error_code == ParseError::header_limit) {
    return {431, fmt::format("the headers are over the limit of {} KiB or {} lines",
                             limits::max_http_header_bytes / limits::kib, limits::max_http_header_count)};
  }
  if (error_code == ParseError::body_limit) {
    return {413,
            fmt::format("the body is over the limit of {} GiB", limits::max_http_body_bytes / limits::gib)};
  }
  return {400, "malformed HTTP: " + error_code.message()};
}

}  // namespace

RequestParser::RequestParser() {
  header_limit(limits::max_http_header_bytes);
  body_limit(limits::max_http_body_bytes);
}

std::optional<RequestError> RequestParser::consume(std::string& input) {
  std::size_t consumed_bytes = 0;
  if (!got_some()) {
    // Some clients send a line break after a body, without counting it in Content-Length.
    consumed_bytes = std::min(input.find_first_not_of("\r\n"), input.size());
    header_bytes_ += consumed_bytes;
  }
  for (ErrorCode error_code; !error_code && consumed_bytes < input.size() && !is_done();) {
    const auto parsed_bytes = put(
        boost::asio::const_buffer(input.data() + consumed_bytes, input.size() - consumed_bytes), error_code);
    if (error_code && error_code != ParseError::need_more) return make_request_error(error_code);
    consumed_bytes += parsed_bytes;
    if (are_headers_validated_) continue;
    header_bytes_ += parsed_bytes;
    if (!is_header_done()) continue;
    if (auto request_error = validate_headers()) return request_error;
  }
  input.erase(0, consumed_bytes);
  // Beast's own limit counts only what one call is given, and leaves out chunk headers and trailers.
  const auto pending_bytes = is_done() ? 0 : input.size() + (are_headers_validated_ ? 0 : header_bytes_);
  if (pending_bytes > limits::max_http_header_bytes) return make_request_error(ParseError::header_limit);
  return std::nullopt;
}

std::optional<RequestError> RequestParser::validate_headers() {
  are_headers_validated_ = true;
  if (header_bytes_ > limits::max_http_header_bytes) return make_request_error(ParseError::header_limit);
  // Prevents request smuggling: a proxy might disagree with this parser about where such a body ends.
  const auto transfer_encoding = request.headers.find("Transfer-Encoding");
  if (transfer_encoding && (is_http_1_0 || !iequals(*transfer_encoding, "chunked"))) {
    return RequestError{400, "the only Transfer-Encoding is chunked, in HTTP/1.1"};
  }
  expects_continue = !is_http_1_0 && iequals(request.headers.find("Expect").value_or(""), "100-continue");
  return parse_request_target(target_, request);
}

Error RequestParser::make_truncation_error(std::string_view reason) const {
  const auto total_suffix = content_length() ? fmt::format(" of {}", *content_length()) : "";
  return {Code::truncated,
          fmt::format("the body is truncated: {} after {}{} bytes", reason, body_bytes, total_suffix)};
}

void RequestParser::on_request_impl(boost::beast::http::verb, StringView method, StringView target,
                                    int version, ErrorCode&) {
  request.method.assign(method.data(), method.size());
  target_.assign(target.data(), target.size());
  is_http_1_0 = version == 10;
}

void RequestParser::on_field_impl(boost::beast::http::field, StringView name, StringView value,
                                  ErrorCode& error_code) {
  // Trailers are ignored, so that they cannot be mistaken for headers.
  if (are_headers_validated_) return;
  if (request.headers.size() == limits::max_http_header_count) error_code = ParseError::header_limit;
  request.headers.add({name.data(), name.size()}, {value.data(), value.size()});
}

std::size_t RequestParser::on_body_impl(StringView bytes, ErrorCode&) {
  body.append(bytes.data(), bytes.size());
  body_bytes += bytes.size();
  return bytes.size();
}

}  // namespace waybill::http
