#pragma once

#include <deque>
#include <mutex>
#include <optional>

#include "gateway/base/time.hpp"

namespace waybill::curl {

// A small cache of object ranges with a short time to live. Thread-safe.
class RangeCache {
 public:
  std::optional<std::string> find(const std::string& object, std::uint64_t offset, std::uint64_t size);
  void insert(const std::string& object, std::uint64_t offset, std::string bytes);

 private:
  struct Range {
    std::string object;
    std::uint64_t offset;
    std::string bytes;
    Time expires_at;
  };

  std::mutex mutex_;
  // Oldest first.
  std::deque<Range> ranges_;
};

}  // namespace waybill::curl
