#pragma once

#include "gateway/base/time.hpp"
#include "gateway/model/blob.hpp"

namespace waybill {

// Storage, shared by all nodes, for blobs that are too large for the database. Calls block and are
// thread-safe.
class PayloadStore : public BlobStore {
 public:
  using Visitor = std::function<Status(const std::vector<Id>&)>;

  std::unique_ptr<BlobWriter> create() final { return create_with_id(Id::make()); }
  // The blob is stored under `id` once its BlobStorage is synced and retained.
  virtual std::unique_ptr<BlobWriter> create_with_id(Id id) = 0;
  // The size of the entire blob, or nullopt if it is missing.
  virtual Result<std::optional<std::uint64_t>> get_blob_size(Id blob) = 0;
  virtual Status remove(Id blob) = 0;
  // Calls `visit` with batches of the blobs that were written before `written_before` and are not in use by
  // any process.
  virtual Status list_blobs(Time written_before, const Visitor& visit) = 0;

  // Marker files are short, durable texts stored with the blobs. Nodes use them to verify that they share a
  // store.
  virtual Status write_marker_file(const std::string& name, const std::string& text) = 0;
  virtual Result<std::optional<std::string>> read_marker_file(const std::string& name) = 0;
  virtual Status remove_marker_file(const std::string& name) = 0;

  // A path or a URL, for error messages.
  virtual std::string get_location() const = 0;
};

}  // namespace waybill
