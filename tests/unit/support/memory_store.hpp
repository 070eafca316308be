#pragma once

#include <stdexcept>

#include "gateway/model/blob.hpp"

namespace waybill {

// A BlobStore whose blobs are in memory only. It retains nothing, so find() throws.
class MemoryStore final : public BlobStore {
 public:
  std::unique_ptr<BlobWriter> create() override { return std::make_unique<Writer>(); }
  Blob find(const BlobRef&) override { throw std::logic_error("nothing is retained"); }

 private:
  class Writer final : public BlobWriter {
   public:
    Status write(std::string_view bytes) override { return sink_.write(bytes); }
    Result<Blob> finish() override { return Blob(std::move(sink_.text)); }

   private:
    StringSink sink_;
  };
};

}  // namespace waybill
