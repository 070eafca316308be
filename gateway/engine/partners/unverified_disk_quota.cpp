#include "gateway/engine/partners/unverified_disk_quota.hpp"

#include <fmt/core.h>

#include "gateway/engine/partners/limits.hpp"

namespace waybill::engine {

class UnverifiedDiskQuota::QuotaBlobStore::Writer final : public BlobWriter {
 public:
  explicit Writer(QuotaBlobStore& quota_store)
      : quota_store_(quota_store), inner_(quota_store.store_.create()) {}

  Status write(std::string_view bytes) override {
    WB_TRY(quota_store_.reserve_bytes(bytes.size()));
    return inner_->write(bytes);
  }
  Result<Blob> finish() override { return inner_->finish(); }

 private:
  QuotaBlobStore& quota_store_;
  std::unique_ptr<BlobWriter> inner_;
};

std::unique_ptr<BlobWriter> UnverifiedDiskQuota::QuotaBlobStore::create() {
  return std::make_unique<Writer>(*this);
}

Status UnverifiedDiskQuota::QuotaBlobStore::reserve_bytes(std::size_t byte_count) {
  written_bytes_ += byte_count;
  if (written_bytes_ - reserved_bytes_ < limits::disk_check_interval_bytes) return {};
  const auto used_bytes = quota_.used_bytes_ += written_bytes_ - reserved_bytes_;
  reserved_bytes_ = written_bytes_;
  // If the directory cannot be queried, the write reports the error.
  std::error_code ignored_error;
  const auto free_bytes = std::filesystem::space(quota_.directory_, ignored_error).available;
  if (used_bytes <= free_bytes || written_bytes_ <= free_bytes / limits::guaranteed_disk_share_divisor)
    return {};
  return make_transient_error(
      Code::storage,
      fmt::format("messages that are not yet verified hold {} MiB, and the disk of {} has only {} MiB free",
                  used_bytes / limits::mib, quota_.directory_.string(), free_bytes / limits::mib));
}

}  // namespace waybill::engine
