#pragma once

#include <boost/beast/http/basic_parser.hpp>

#include "gateway/interfaces/http.hpp"

namespace waybill::http {

// The status and reason with which the server rejects a request before it reaches a handler.
struct RequestError {
  int status = 400;
  std::string reason;
};

// Incremental parser for one request. Not thread-safe.
class RequestParser final : public boost::beast::http::basic_parser<true> {
 public:
  RequestParser();

  // Parses and removes bytes from the front of `input`, stopping at the end of this request.
  std::optional<RequestError> consume(std::string& input);
  // The error for a handler whose request body ended prematurely because of `reason`.
  Error make_truncation_error(std::string_view reason) const;

  // Valid once the headers are parsed. The connection fills in the peer's details.
  HttpRequest request;
  // Accumulates until the connection takes it.
  std::string body;
  std::uint64_t body_bytes = 0;
  bool is_http_1_0 = false;
  bool expects_continue = false;

 private:
  using StringView = boost::beast::string_view;
  using ErrorCode = boost::beast::error_code;
  using ContentLength = boost::optional<std::uint64_t>;

  std::optional<RequestError> validate_headers();

  void on_request_impl(boost::beast::http::verb, StringView method, StringView target, int version,
                       ErrorCode&) override;
  void on_field_impl(boost::beast::http::field, StringView name, StringView value,
                     ErrorCode& error_code) override;
  std::size_t on_body_impl(StringView bytes, ErrorCode&) override;
  std::size_t on_chunk_body_impl(std::uint64_t, StringView bytes, ErrorCode& error_code) override {
    return on_body_impl(bytes, error_code);
  }
  void on_response_impl(int, StringView, int, ErrorCode&) override {}
  void on_header_impl(ErrorCode&) override {}
  void on_body_init_impl(const ContentLength&, ErrorCode&) override {}
  void on_chunk_header_impl(std::uint64_t, StringView, ErrorCode&) override {}
  void on_finish_impl(ErrorCode&) override {}

  std::string target_;
  std::size_t header_bytes_ = 0;
  bool are_headers_validated_ = false;
};

}  // namespace waybill::http
