#pragma once

#include <array>
#include <optional>

#include "gateway/model/trading_config.hpp"
#include "transports/curl/failure.hpp"
#include "transports/curl/pool.hpp"
#include "transports/curl/url.hpp"

namespace waybill::curl {

// One blocking transfer in any protocol, on a pooled handle that is configured with the endpoint's TLS,
// credentials, proxy and timeout. Used by one thread. All referenced arguments must outlive it.
class Transfer : NonCopyable {
 public:
  using ProgressCallback = std::function<bool(std::uint64_t sent, std::uint64_t received)>;
  using LineCallback = std::function<Status(std::string_view)>;

  // A connection is reused only by transfers with the same `security_key`.
  Transfer(ConnectionPool& pool, const Endpoint& endpoint, const Url& url,
           const std::string& security_key = "");
  ~Transfer() override;

  // An option that libcurl rejects fails perform(), so that no security setting is dropped silently.
  template <typename Value>
  void set_option(CURLoption option, Value value) {
    if (const auto code = curl_easy_setopt(handle_->get_easy_handle(), option, value))
      record_option_error(option, code);
  }
  void set_list_option(CURLoption option, const std::vector<std::string>& lines);

  // The caller must also set the protocol's options for an upload and its size.
  void set_request_body(const Stream& body);
  void set_response_sink(Sink& sink) { sink_ = &sink; }
  // Each header line or server response, with its line end.
  void set_line_callback(LineCallback callback) { line_callback_ = std::move(callback); }
  void set_progress_callback(ProgressCallback progress) { progress_callback_ = std::move(progress); }

  // Errors of the source, the sink and the line callback are returned unchanged. Any other error has
  // `error_code`, is retryable, and names the stage and the peer.
  Status perform(Code error_code);
  CURLcode get_result_code() const { return result_code_; }
  // libcurl's error text.
  std::string get_error_detail() const {
    return error_buffer_[0] == '\0' ? curl_easy_strerror(result_code_) : error_buffer_.data();
  }
  // Whether the transfer reached its request: past the TLS handshake, and past the login if the protocol has
  // one.
  bool is_logged_in() const { return last_activity_.has_value(); }
  // Prevents reuse of the connection and its TLS session.
  void discard_connection() { is_reusable_ = false; }
  const Connection& get_connection() const { return *handle_; }
  long get_info(CURLINFO info_id) const;
  curl_off_t get_int64_info(CURLINFO info_id) const;

 private:
  using Clock = std::chrono::steady_clock;

  void record_option_error(CURLoption option, CURLcode code);
  void set_pem_option(CURLoption option, const std::string& pem);
  void set_connection_options();
  void set_tls_options();
  void set_callbacks();

  void abort_with_error(Error error);
  Result<std::size_t> read(char* buffer, std::size_t capacity);
  int rewind(curl_off_t offset, int origin);
  std::size_t finish_write_callback(std::string_view bytes, Status status);
  void add_transferred_bytes(std::uint64_t byte_count);
  bool update_progress(std::uint64_t sent, std::uint64_t received);
  Stage get_stage() const;
  Duration get_poll_timeout() const;

  ConnectionPool& pool_;
  const Endpoint& endpoint_;
  const Url& url_;
  std::string key_;
  Handle handle_;
  bool is_reusable_ = true;
  std::vector<std::unique_ptr<curl_slist, Deleter<curl_slist_free_all>>> lists_;

  const Stream* body_ = nullptr;
  std::unique_ptr<Source> source_;
  std::string_view unread_;
  std::uint64_t read_bytes_ = 0;
  Sink* sink_ = nullptr;
  LineCallback line_callback_;
  ProgressCallback progress_callback_;

  // Empty until connected.
  std::optional<Clock::time_point> last_activity_;
  // From when the timeout is counted.
  Clock::time_point timeout_start_;
  std::uint64_t sent_bytes_ = 0;
  std::uint64_t received_bytes_ = 0;
  std::string abort_reason_;
  std::optional<Error> local_error_;
  CURLcode result_code_ = CURLE_OK;
  std::array<char, CURL_ERROR_SIZE> error_buffer_{};
};

}  // namespace waybill::curl
