#include "transports/curl/http_client.hpp"

#include <algorithm>
#include <limits>

#include "gateway/base/limits.hpp"
#include "gateway/base/strings.hpp"
#include "transports/curl/transfer.hpp"

namespace waybill::curl {
namespace {

// libcurl sends a body of up to this size, if it is in memory, in one write with the headers.
constexpr std::size_t max_single_write_body_bytes = 60 * limits::kib;

bool is_token(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) {
    return c > ' ' && c < '\x7f' && !std::string_view("\"(),/:;<=>?@[\\]{}").contains(c);
  });
}

Result<std::vector<std::string>> build_header_lines(const HttpClientRequest& request) {
  Fields headers{{"User-Agent", "Waybill"}};
  if (!request.endpoint.bearer_token.empty())
    headers.add("Authorization", "Bearer " + request.endpoint.bearer_token);
  headers.set_all(request.endpoint.headers);
  headers.set_all(request.headers);
  for (const auto* framing_header : {"Content-Length", "Transfer-Encoding", "Expect"})
    headers.erase(framing_header);

  // To libcurl "Name:" removes a header of its own, and "Name;" is a header with no value.
  std::vector<std::string> lines{"Expect:"};
  if (!headers.find("Content-Type")) lines.emplace_back("Content-Type:");
  for (const auto& [name, value] : headers) {
    if (!is_token(name)) return fail(Code::bad_request, quote(name) + " cannot be the name of a header");
    if (value.find_first_of(std::string_view("\r\n\0", 3)) != std::string::npos) {
      return fail(Code::bad_request, "the header " + name + " holds a line break or a zero byte");
    }
    lines.emplace_back(name).append(trim(value).empty() ? ";" : ": ").append(trim(value));
  }
  return lines;
}

// Collects the headers of the final response, skipping any 1xx response.
class ResponseHeaderParser {
 public:
  explicit ResponseHeaderParser(const Url& url) : url_(url) {}

  Status parse_line(std::string_view line, long status) {
    if (is_complete_) return {};
    header_bytes_ += line.size();
    if (header_bytes_ > limits::max_http_header_bytes) {
      return make_transient_error(Code::no_http_response,
                                  "receiving from " + url_.peer +
                                      ": the reply's headers are over the limit of " +
                                      std::to_string(limits::max_http_header_bytes / limits::kib) + " KiB");
    }
    if (line.starts_with("HTTP/")) {
      fields_.clear();
    } else if (line.starts_with(' ') || line.starts_with('\t')) {
      if (!fields_.empty()) fields_.back().second.append(" ").append(trim(line));
    } else if (const auto colon = line.find(':'); colon != std::string_view::npos) {
      fields_.emplace_back(trim(line.substr(0, colon)), trim(line.substr(colon + 1)));
    } else if (trim(line).empty()) {
      is_complete_ = status >= 200;
    }
    return {};
  }

  bool is_complete() const { return is_complete_; }

  Fields get_headers() const {
    Fields headers;
    for (const auto& [name, value] : fields_) headers.add(name, std::string(trim(value)));
    return headers;
  }

 private:
  const Url& url_;
  std::vector<Fields::Field> fields_;
  std::size_t header_bytes_ = 0;
  bool is_complete_ = false;
};

Status set_method_and_body(Transfer& transfer, const HttpClientRequest& request) {
  if (!is_token(request.method))
    return fail(Code::bad_request, quote(request.method) + " is not an HTTP method");
  transfer.set_option(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  if (request.method == "HEAD") transfer.set_option(CURLOPT_NOBODY, 1L);
  if (request.body.size == 0 && (request.method == "GET" || request.method == "HEAD")) return {};

  transfer.set_option(CURLOPT_POST, 1L);
  transfer.set_option(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size));
  if (request.body.size > max_single_write_body_bytes) {
    transfer.set_request_body(request.body);
    return {};
  }
  const auto bytes = WB_TRY(read_all(*request.body.open(), request.body.size));
  if (bytes.size() < request.body.size) return make_short_body_error();
  transfer.set_option(CURLOPT_COPYPOSTFIELDS, bytes.c_str());
  return {};
}

// Fails the write that exceeds `max_bytes`, which aborts the transfer.
class TruncatingSink final : public Sink {
 public:
  TruncatingSink(Sink& inner, std::uint64_t max_bytes) : inner_(inner), remaining_bytes_(max_bytes) {}

  Status write(std::string_view bytes) override {
    WB_TRY(inner_.write(bytes.substr(0, remaining_bytes_)));
    is_truncated_ = bytes.size() > remaining_bytes_;
    if (is_truncated_) return fail(Code::too_large, "the reply's body is over max_reply_bytes");
    remaining_bytes_ -= bytes.size();
    return {};
  }
  bool is_truncated() const { return is_truncated_; }

 private:
  Sink& inner_;
  std::uint64_t remaining_bytes_;
  bool is_truncated_ = false;
};

class CurlHttpClient final : public HttpClient {
 public:
  Result<HttpClientResponse> send_request(const HttpClientRequest& call, Sink& response_body) override {
    const auto url = WB_TRY(Url::parse(call.endpoint.url, {"https", "http"}, call.query));
    const auto headers = WB_TRY(build_header_lines(call));
    ResponseHeaderParser header_parser(url);
    Transfer transfer(pool_, call.endpoint, url);
    // HTTP/2 would lower the case of header names, which some AS2 products cannot read.
    transfer.set_option(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    transfer.set_option(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    transfer.set_list_option(CURLOPT_HTTPHEADER, headers);
    WB_TRY(set_method_and_body(transfer, call));
    transfer.set_line_callback([&](std::string_view line) {
      return header_parser.parse_line(line, transfer.get_info(CURLINFO_RESPONSE_CODE));
    });
    transfer.set_progress_callback(call.on_progress);
    TruncatingSink body(response_body,
                        call.max_response_bytes.value_or(std::numeric_limits<std::uint64_t>::max()));
    transfer.set_response_sink(body);

    const auto transfer_status = transfer.perform(Code::no_http_response);
    const auto status = static_cast<int>(transfer.get_info(CURLINFO_RESPONSE_CODE));
    // A server may reject a request and close the connection while the body is still being sent.
    const bool is_rejected_early =
        transfer.get_result_code() == CURLE_SEND_ERROR && header_parser.is_complete() && status >= 300;
    if (!is_rejected_early && !body.is_truncated()) WB_TRY(transfer_status);
    if (!header_parser.is_complete()) {
      return make_transient_error(
          Code::no_http_response,
          "receiving from " + url.peer + ": the connection was closed within the headers");
    }
    return HttpClientResponse{status, header_parser.get_headers()};
  }

 private:
  ConnectionPool pool_;
};

}  // namespace

std::unique_ptr<HttpClient> make_http_client() { return std::make_unique<CurlHttpClient>(); }

}  // namespace waybill::curl
