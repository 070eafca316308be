#include <condition_variable>
#include <mutex>
#include <thread>

#include "gateway/base/limits.hpp"
#include "gateway/client/gateway.hpp"

namespace waybill::client {

// The HTTP client pushes bytes while a Source is pulled, so a thread runs the request and passes chunks to
// next() through a bounded buffer.
class Gateway::DownloadSource final : public Source {
 public:
  DownloadSource(Gateway gateway, std::string path, std::uint64_t size)
      : gateway_(std::move(gateway)),
        path_(std::move(path)),
        size_(size),
        thread_([this](const std::stop_token& stop) { run_request(stop); }) {}

  Result<std::string_view> next() override {
    std::unique_lock lock(mutex_);
    // An error response's body is smaller than one chunk, so it is never returned as payload data.
    changed_.wait(lock, [&] { return final_status_ || buffer_.size() >= limits::chunk_bytes; });
    if (final_status_) WB_TRY(*final_status_);
    current_chunk_.clear();
    current_chunk_.swap(buffer_);
    changed_.notify_all();
    return current_chunk_;
  }

 private:
  class ChunkSink final : public Sink {
   public:
    ChunkSink(DownloadSource& download, std::stop_token stop) : download_(download), stop_(std::move(stop)) {}

    Status write(std::string_view bytes) override {
      std::unique_lock lock(download_.mutex_);
      auto& buffer = download_.buffer_;
      if (!download_.changed_.wait(lock, stop_, [&] { return buffer.size() < 4 * limits::chunk_bytes; })) {
        return fail(Code::cancelled, "the payload is no longer wanted");
      }
      buffer += bytes;
      received_bytes += bytes.size();
      if (buffer.size() >= limits::chunk_bytes) download_.changed_.notify_all();
      return {};
    }

    std::uint64_t received_bytes = 0;

   private:
    DownloadSource& download_;
    std::stop_token stop_;
  };

  void run_request(const std::stop_token& stop) {
    ChunkSink sink(*this, stop);
    const CallOptions call_options{.on_progress = [&](auto, auto) { return !stop.stop_requested(); }};
    const auto response =
        gateway_.http_client_->send_request(gateway_.make_http_request({.path = path_}, call_options), sink);
    const std::scoped_lock lock(mutex_);
    final_status_ = check_response(response, sink.received_bytes);
    changed_.notify_all();
  }

  Status check_response(const Result<HttpClientResponse>& response, std::uint64_t received_bytes) const {
    if (!response) return std::unexpected(response.error());
    if (response->status != 200)
      return std::unexpected(gateway_.make_response_error(response->status, buffer_));
    if (received_bytes == size_ || size_ == unknown_size) return {};
    return make_transient_error(Code::truncated, "the gateway sent " + std::to_string(received_bytes) +
                                                     " of a payload's " + std::to_string(size_) + " bytes");
  }

  const Gateway gateway_;
  const std::string path_;
  const std::uint64_t size_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::string buffer_;
  std::string current_chunk_;
  std::optional<Status> final_status_;
  std::jthread thread_;
};

Stream Gateway::download(std::string path, std::uint64_t size) const {
  // Without a leading slash, `path` could alter the URL's authority and send the token to another host.
  if (!path.starts_with('/')) path.insert(0, "/");
  return {size, [gateway = *this, path = std::move(path), size] {
            return std::make_unique<DownloadSource>(gateway, path, size);
          }};
}

}  // namespace waybill::client
