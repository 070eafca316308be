#pragma once

#include "gateway/base/stream.hpp"

namespace waybill {

// Returns each chunk in a separate allocation, so that ASan detects the use of a chunk after the next call to
// next().
class ChunkedSource final : public Source {
 public:
  ChunkedSource(std::string_view bytes, std::size_t chunk_bytes)
      : remaining_(bytes), chunk_bytes_(chunk_bytes) {}

  Result<std::string_view> next() override {
    const auto bytes = remaining_.substr(0, chunk_bytes_);
    remaining_.remove_prefix(bytes.size());
    chunk_ = std::vector<char>(bytes.begin(), bytes.end());
    return std::string_view(chunk_.data(), chunk_.size());
  }

 private:
  std::string_view remaining_;
  std::size_t chunk_bytes_;
  std::vector<char> chunk_;
};

}  // namespace waybill
