#include "gateway/engine/partners/recording_source.hpp"

namespace waybill::engine {

RecordingSource::RecordingSource(Source& inner, BlobStore& store, std::uint64_t limit_bytes)
    : inner_(inner), remaining_bytes_(limit_bytes), writer_(limit_bytes > 0 ? store.create() : nullptr) {}

Result<std::string_view> RecordingSource::next() {
  auto chunk = inner_.next();
  if (!writer_) return chunk;
  if (chunk && chunk->size() <= remaining_bytes_ && writer_->write(*chunk)) {
    remaining_bytes_ -= chunk->size();
  } else {
    writer_.reset();
  }
  return chunk;
}

std::optional<Blob> RecordingSource::finish_recording() {
  while (writer_) {
    const auto chunk = next();
    if (!writer_ || !chunk->empty()) continue;
    auto recording = std::exchange(writer_, nullptr)->finish();
    if (recording) return std::move(*recording);
  }
  return std::nullopt;
}

}  // namespace waybill::engine
