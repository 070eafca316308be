#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "gateway/base/stream.hpp"

namespace waybill {

// Once a source has exceeded a size threshold, prefetches it on a second thread, so that producing and
// consuming overlap. For a single consumer thread. The destructor waits for a read in progress.
class ReadAheadSource final : public Source {
 public:
  explicit ReadAheadSource(Source& inner) : inner_(inner) {}
  explicit ReadAheadSource(std::unique_ptr<Source> inner)
      : owned_inner_(std::move(inner)), inner_(*owned_inner_) {}

  Result<std::string_view> next() override;

  static Stream wrap(Stream stream);

 private:
  bool start_reader();
  void run_reader(const std::stop_token& stop);

  std::unique_ptr<Source> owned_inner_;
  Source& inner_;
  std::size_t passed_through_bytes_ = 0;
  std::string current_chunk_;
  std::mutex mutex_;
  std::condition_variable_any state_changed_;
  std::string next_chunk_;
  // Set once the inner source has ended or failed.
  std::optional<Status> end_status_;
  std::jthread reader_;
};

}  // namespace waybill
