#pragma once

#include <memory>
#include <optional>

#include "gateway/model/blob.hpp"

namespace waybill::engine {

// Passes `inner` through, and keeps a copy in `store` unless it exceeds `limit_bytes` or cannot be written.
class RecordingSource final : public Source {
 public:
  RecordingSource(Source& inner, BlobStore& store, std::uint64_t limit_bytes);

  Result<std::string_view> next() override;
  // Reads the rest of `inner`, and returns all of its bytes if the copy is complete. Call it once.
  std::optional<Blob> finish_recording();

 private:
  Source& inner_;
  std::uint64_t remaining_bytes_;
  // Null once the copy is abandoned.
  std::unique_ptr<BlobWriter> writer_;
};

}  // namespace waybill::engine
