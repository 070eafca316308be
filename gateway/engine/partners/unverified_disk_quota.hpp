#pragma once

#include <atomic>
#include <filesystem>

#include "gateway/model/blob.hpp"

namespace waybill::engine {

// A disk quota for unverified messages. The signature is at the end of a message, so any sender can have one
// written to disk before it is rejected. In total they may use as much space as remains free; above that,
// only small messages are accepted. Thread-safe.
class UnverifiedDiskQuota {
 public:
  explicit UnverifiedDiskQuota(std::filesystem::path directory) : directory_(std::move(directory)) {}

  // The blob store for one message, whose bytes count against the quota until this is destroyed. Its writers
  // fail with Code::storage when the quota is exceeded. Not thread-safe.
  class QuotaBlobStore final : public BlobStore {
   public:
    QuotaBlobStore(UnverifiedDiskQuota& quota, BlobStore& store) : quota_(quota), store_(store) {}
    ~QuotaBlobStore() override { quota_.used_bytes_ -= reserved_bytes_; }

    std::unique_ptr<BlobWriter> create() override;
    Blob find(const BlobRef& ref) override { return store_.find(ref); }

   private:
    class Writer;

    Status reserve_bytes(std::size_t byte_count);

    UnverifiedDiskQuota& quota_;
    BlobStore& store_;
    std::uint64_t written_bytes_ = 0;
    std::uint64_t reserved_bytes_ = 0;
  };

 private:
  const std::filesystem::path directory_;
  std::atomic<std::uint64_t> used_bytes_ = 0;
};

}  // namespace waybill::engine
