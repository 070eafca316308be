#include "transports/curl/transfer.hpp"

#include <fcntl.h>

#include "gateway/base/strings.hpp"
#include "transports/curl/limits.hpp"

namespace waybill::curl {
namespace {

// Mostly a hint for finding a handle with a matching connection: libcurl compares TLS and login itself before
// reuse.
std::string make_pool_key(const Endpoint& endpoint, const Url& url, const std::string& security_key) {
  const auto hash = [](const std::string& text) {
    return " " + std::to_string(std::hash<std::string>{}(text));
  };
  return url.scheme + " " + url.peer + hash(endpoint.trusted_certificates) + hash(endpoint.proxy) +
         hash(security_key) + (endpoint.credentials ? hash(endpoint.credentials->user) : " ") +
         (endpoint.client_certificate ? hash(endpoint.client_certificate->key) : " ");
}

// The last line of an FTP or SMTP reply. Each command has a timeout of its own.
bool is_final_reply(std::string_view line) {
  return line.size() > 3 && line[3] == ' ' && parse_integer(line.substr(0, 3));
}

Transfer& as_transfer(void* self) { return *static_cast<Transfer*>(self); }

constexpr const char* no_path = nullptr;

}  // namespace

Transfer::Transfer(ConnectionPool& pool, const Endpoint& endpoint, const Url& url,
                   const std::string& security_key)
    : pool_(pool),
      endpoint_(endpoint),
      url_(url),
      key_(make_pool_key(endpoint, url, security_key)),
      handle_(pool.acquire(key_)) {
  set_connection_options();
  set_tls_options();
  set_callbacks();
}

Transfer::~Transfer() {
  // No callback must reach this while the connection closes.
  curl_easy_reset(handle_->get_easy_handle());
  if (is_reusable_) pool_.release(std::move(key_), std::move(handle_));
  handle_.reset();
}

void Transfer::record_option_error(CURLoption option, CURLcode code) {
  const auto* option_info = curl_easy_option_by_id(option);
  local_error_ = Error{Code::configuration, std::string("libcurl refuses the option ") +
                                                (option_info ? option_info->name : "?") + ": " +
                                                curl_easy_strerror(code)};
}

void Transfer::set_list_option(CURLoption option, const std::vector<std::string>& lines) {
  auto& list = lists_.emplace_back();
  for (const auto& line : lines) {
    auto* head = curl_slist_append(list.get(), line.c_str());
    if (!head) throw std::bad_alloc();
    if (!list) list.reset(head);
  }
  set_option(option, list.get());
}

void Transfer::set_pem_option(CURLoption option, const std::string& pem) {
  curl_blob blob{const_cast<char*>(pem.data()), pem.size(), CURL_BLOB_COPY};
  set_option(option, &blob);
}

void Transfer::set_connection_options() {
  set_option(CURLOPT_URL, url_.text.c_str());
  set_option(CURLOPT_PROTOCOLS_STR, url_.scheme.c_str());
  set_option(CURLOPT_ERRORBUFFER, error_buffer_.data());
  set_option(CURLOPT_NOSIGNAL, 1L);
  // Set even when empty, which overrides the environment.
  set_option(CURLOPT_PROXY, endpoint_.proxy.c_str());
  set_option(CURLOPT_NOPROXY, "");
  const auto connect_timeout = std::min<Duration>(endpoint_.timeout, limits::outbound_connect_timeout);
  set_option(CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(connect_timeout.count()));
  set_option(CURLOPT_MAXAGE_CONN, static_cast<long>(limits::outbound_idle_timeout.count()));
  set_option(CURLOPT_TCP_KEEPALIVE, 1L);
  if (url_.scheme == "sftp") handle_->track_sockets();
  set_option(CURLOPT_BUFFERSIZE, static_cast<long>(limits::chunk_bytes));
  if (endpoint_.credentials) {
    set_option(CURLOPT_USERNAME, endpoint_.credentials->user.c_str());
    set_option(CURLOPT_PASSWORD, endpoint_.credentials->password.c_str());
  }
}

void Transfer::set_tls_options() {
  set_option(CURLOPT_SSLVERSION, static_cast<long>(CURL_SSLVERSION_TLSv1_2));
  if (!endpoint_.trusted_certificates.empty()) {
    set_pem_option(CURLOPT_CAINFO_BLOB, endpoint_.trusted_certificates);
    set_option(CURLOPT_CAINFO, no_path);
    set_option(CURLOPT_CAPATH, no_path);
  } else if (curl_version_info(CURLVERSION_NOW)->capath) {
    // The CA directory is read one certificate at a time; the bundle would be parsed for each connection.
    set_option(CURLOPT_CAINFO, no_path);
  }
  if (endpoint_.client_certificate) {
    set_pem_option(CURLOPT_SSLCERT_BLOB, endpoint_.client_certificate->certificate);
    set_pem_option(CURLOPT_SSLKEY_BLOB, endpoint_.client_certificate->key);
  }
}

void Transfer::set_callbacks() {
  for (const auto option : {CURLOPT_READDATA, CURLOPT_SEEKDATA, CURLOPT_WRITEDATA, CURLOPT_HEADERDATA,
                            CURLOPT_XFERINFODATA, CURLOPT_PREREQDATA}) {
    set_option(option, this);
  }
  set_option(
      CURLOPT_READFUNCTION, +[](char* buffer, std::size_t, std::size_t capacity, void* self) -> std::size_t {
        auto count = as_transfer(self).read(buffer, capacity);
        if (!count) as_transfer(self).abort_with_error(count.error());
        return count.value_or(CURL_READFUNC_ABORT);
      });
  set_option(
      CURLOPT_SEEKFUNCTION,
      +[](void* self, curl_off_t offset, int origin) { return as_transfer(self).rewind(offset, origin); });
  set_option(
      CURLOPT_WRITEFUNCTION, +[](char* bytes, std::size_t, std::size_t size, void* self) {
        auto& transfer = as_transfer(self);
        return transfer.finish_write_callback(
            {bytes, size}, transfer.sink_ ? transfer.sink_->write({bytes, size}) : Status());
      });
  set_option(
      CURLOPT_HEADERFUNCTION, +[](char* line, std::size_t, std::size_t size, void* self) {
        auto& transfer = as_transfer(self);
        if (is_final_reply({line, size})) transfer.timeout_start_ = Clock::now();
        return transfer.finish_write_callback(
            {line, size}, transfer.line_callback_ ? transfer.line_callback_({line, size}) : Status());
      });
  set_option(CURLOPT_NOPROGRESS, 0L);
  set_option(
      CURLOPT_XFERINFOFUNCTION,
      +[](void* self, curl_off_t, curl_off_t received, curl_off_t, curl_off_t sent) {
        return as_transfer(self).update_progress(sent, received) ? 0 : 1;
      });
  set_option(
      CURLOPT_PREREQFUNCTION, +[](void* self, char*, char*, int, int) {
        as_transfer(self).last_activity_ = as_transfer(self).timeout_start_ = Clock::now();
        return CURL_PREREQFUNC_OK;
      });
  set_option(
      CURLOPT_SOCKOPTFUNCTION, +[](void*, curl_socket_t socket, curlsocktype) {
        return ::fcntl(socket, F_SETFD, FD_CLOEXEC) == 0 ? CURL_SOCKOPT_OK : CURL_SOCKOPT_ERROR;
      });
}

void Transfer::set_request_body(const Stream& body) {
  body_ = &body;
  set_option(CURLOPT_UPLOAD_BUFFERSIZE, static_cast<long>(2 * limits::chunk_bytes));
}

void Transfer::abort_with_error(Error error) {
  local_error_ = std::move(error);
  handle_->shutdown_sockets();
}

Result<std::size_t> Transfer::read(char* buffer, std::size_t capacity) {
  if (!body_) return 0;
  if (!source_) source_ = body_->open();
  const std::size_t byte_count = std::min<std::uint64_t>(capacity, body_->size - read_bytes_);
  for (std::size_t filled_bytes = 0; filled_bytes < byte_count;) {
    if (unread_.empty()) unread_ = WB_TRY(source_->next());
    if (unread_.empty()) return make_short_body_error();
    const auto count = unread_.copy(buffer + filled_bytes, byte_count - filled_bytes);
    unread_.remove_prefix(count);
    filled_bytes += count;
  }
  read_bytes_ += byte_count;
  return byte_count;
}

// libcurl restarts the request when a reused connection turns out to be dead.
int Transfer::rewind(curl_off_t offset, int origin) {
  if (offset != 0 || origin != SEEK_SET) return CURL_SEEKFUNC_CANTSEEK;
  source_.reset();
  unread_ = {};
  read_bytes_ = 0;
  return CURL_SEEKFUNC_OK;
}

std::size_t Transfer::finish_write_callback(std::string_view bytes, Status status) {
  add_transferred_bytes(bytes.size());
  if (status) return bytes.size();
  abort_with_error(std::move(status).error());
  return bytes.size() + 1;
}

// Extends the timeout by the time that `byte_count` takes at the minimum rate, so a slower transfer also
// times out.
void Transfer::add_transferred_bytes(std::uint64_t byte_count) {
  if (!last_activity_ || byte_count == 0) return;
  last_activity_ = Clock::now();
  const std::chrono::microseconds timeout_credit(byte_count * std::micro::den /
                                                 limits::min_outbound_bytes_per_second);
  timeout_start_ = std::min(*last_activity_, timeout_start_ + timeout_credit);
}

bool Transfer::update_progress(std::uint64_t sent, std::uint64_t received) {
  add_transferred_bytes(sent - std::min(sent, sent_bytes_));
  sent_bytes_ = sent;
  received_bytes_ = received;
  if (last_activity_ && Clock::now() - timeout_start_ >= endpoint_.timeout) {
    const bool is_idle = *last_activity_ - timeout_start_ < std::chrono::seconds(1);
    abort_reason_ = (is_idle ? "silent for "
                             : "slower than " + std::to_string(limits::min_outbound_bytes_per_second) +
                                   " bytes a second for ") +
                    format_duration(endpoint_.timeout);
  } else if (progress_callback_ && !progress_callback_(sent, received)) {
    abort_reason_ = "stopped on our side";
  }
  if (!abort_reason_.empty()) handle_->shutdown_sockets();
  return abort_reason_.empty();
}

long Transfer::get_info(CURLINFO info_id) const {
  long value = 0;
  curl_easy_getinfo(handle_->get_easy_handle(), info_id, &value);
  return value;
}

curl_off_t Transfer::get_int64_info(CURLINFO info_id) const {
  curl_off_t value = -1;
  curl_easy_getinfo(handle_->get_easy_handle(), info_id, &value);
  return value;
}

Stage Transfer::get_stage() const {
  if (!last_activity_) return Stage::connecting;
  if (received_bytes_ > 0 || result_code_ == CURLE_PARTIAL_FILE) return Stage::receiving;
  return result_code_ == CURLE_SEND_ERROR || (body_ && sent_bytes_ < body_->size) ? Stage::sending
                                                                                  : Stage::waiting;
}

// While it opens an FTP data connection, libcurl 7.88 watches the wrong socket, and would sleep a second for
// each reply.
Duration Transfer::get_poll_timeout() const {
  constexpr Duration max_poll_timeout = std::chrono::seconds(1);
  if (!url_.scheme.starts_with("ftp") || !last_activity_) return max_poll_timeout;
  return std::clamp(std::chrono::duration_cast<Duration>(Clock::now() - *last_activity_) / 4, Duration(1),
                    max_poll_timeout);
}

Status Transfer::perform(Code error_code) {
  if (!local_error_) result_code_ = handle_->perform([this] { return get_poll_timeout(); });
  if (local_error_) return std::unexpected(*local_error_);
  if (result_code_ == CURLE_OK) return {};
  const Failure transfer_failure{.code = result_code_,
                                 .stage = get_stage(),
                                 .detail = abort_reason_.empty() ? error_buffer_.data() : abort_reason_,
                                 .system_error = static_cast<int>(get_info(CURLINFO_OS_ERRNO)),
                                 .verify_result = get_info(CURLINFO_SSL_VERIFYRESULT)};
  return make_transient_error(
      error_code,
      describe_failure(transfer_failure, url_.peer + (endpoint_.proxy.empty() ? "" : " through the proxy")));
}

}  // namespace waybill::curl
