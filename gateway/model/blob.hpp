#pragma once

#include <memory>
#include <optional>

#include "gateway/base/id.hpp"
#include "gateway/base/stream.hpp"

// Immutable stored payloads.
namespace waybill {

// Identifies a range of stored bytes. A document is often a range of its signed form, so the bytes are stored
// once.
struct BlobRef {
  Id id;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  bool operator==(const BlobRef&) const = default;
};

// The storage of a blob's bytes. A large blob that was not retained is deleted with its last Blob.
class BlobStorage : public NonCopyable {
 public:
  // The source may outlive this object.
  virtual std::unique_ptr<Source> open(std::uint64_t offset, std::uint64_t size) const = 0;
  // All bytes, if the blob is small enough to be stored in the database.
  virtual std::optional<std::string_view> get_inline_bytes() const { return std::nullopt; }
  // Makes the bytes durable. Must precede the commit that references them.
  virtual Status sync() { return {}; }
  // Prevents deletion, because a commit references the bytes or may do so.
  virtual void retain() {}
};

// Immutable bytes, in memory or in the payload store. Cheap to copy.
class Blob {
 public:
  Blob() : Blob(std::string()) {}
  explicit Blob(std::string bytes, Id id = Id::make());
  Blob(BlobRef ref, std::shared_ptr<BlobStorage> backing) : ref_(ref), storage_(std::move(backing)) {}

  const BlobRef& get_ref() const { return ref_; }
  std::uint64_t size() const { return ref_.size; }
  BlobStorage& get_storage() const { return *storage_; }

  // `offset` counts from the start of this blob, and the range must lie within it.
  Blob slice(std::uint64_t offset, std::uint64_t size) const;
  std::unique_ptr<Source> open() const { return storage_->open(ref_.offset, ref_.size); }
  Stream to_stream() const;
  Result<std::string> read(std::size_t max_bytes) const { return read_all(*open(), max_bytes); }

 private:
  BlobRef ref_;
  std::shared_ptr<BlobStorage> storage_;
};

class BlobWriter : public Sink {
 public:
  virtual Result<Blob> finish() = 0;
};

class BlobStore : public NonCopyable {
 public:
  // The writer buffers up to limits::max_inline_blob_bytes in memory, and rejects more than
  // limits::max_document_bytes.
  virtual std::unique_ptr<BlobWriter> create() = 0;
  // Returns a large blob that was retained. If it is missing, reading it fails.
  virtual Blob find(const BlobRef& ref) = 0;

  Result<Blob> write_blob(Source& source);
};

}  // namespace waybill
