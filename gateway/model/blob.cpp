#include "gateway/model/blob.hpp"

#include <cassert>

namespace waybill {
namespace {

class MemoryBlobStorage final : public BlobStorage, public std::enable_shared_from_this<MemoryBlobStorage> {
 public:
  explicit MemoryBlobStorage(std::string bytes) : bytes_(std::move(bytes)) {}

  std::unique_ptr<Source> open(std::uint64_t offset, std::uint64_t size) const override {
    return std::make_unique<ViewSource>(std::string_view(bytes_).substr(offset, size), shared_from_this());
  }
  std::optional<std::string_view> get_inline_bytes() const override { return bytes_; }

 private:
  std::string bytes_;
};

}  // namespace

Blob::Blob(std::string bytes, Id id)
    : ref_{id, 0, bytes.size()}, storage_(std::make_shared<MemoryBlobStorage>(std::move(bytes))) {}

Blob Blob::slice(std::uint64_t offset, std::uint64_t size) const {
  assert(offset <= ref_.size && size <= ref_.size - offset);
  return {BlobRef{ref_.id, ref_.offset + offset, size}, storage_};
}

Stream Blob::to_stream() const {
  return {size(), [blob = *this] { return blob.open(); }};
}

Result<Blob> BlobStore::write_blob(Source& source) {
  const auto writer = create();
  WB_TRY(copy(source, *writer));
  return writer->finish();
}

}  // namespace waybill
