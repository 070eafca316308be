#include "transports/files/blobs.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <mutex>

#include "gateway/base/limits.hpp"
#include "transports/files/file.hpp"

namespace waybill::files {
namespace {

// Large enough for the disk to write efficiently, small enough that little is left for the final sync.
constexpr std::uint64_t writeback_step_bytes = 4 * limits::mib;

class FileSource final : public Source {
 public:
  FileSource(Result<std::shared_ptr<File>> file, std::uint64_t offset, std::uint64_t size)
      : file_(std::move(file)), offset_(offset), remaining_bytes_(size) {}

  Result<std::string_view> next() override {
    if (!file_) return std::unexpected(file_.error());
    buffer_.resize(std::min<std::uint64_t>(remaining_bytes_, limits::chunk_bytes));
    WB_TRY((*file_)->read_at(offset_, buffer_));
    offset_ += buffer_.size();
    remaining_bytes_ -= buffer_.size();
    return buffer_;
  }

 private:
  Result<std::shared_ptr<File>> file_;
  std::uint64_t offset_;
  std::uint64_t remaining_bytes_;
  std::string buffer_;
};

class StoredFile final : public BlobStorage {
 public:
  explicit StoredFile(Path path) : path_(std::move(path)) {}

  std::unique_ptr<Source> open(std::uint64_t offset, std::uint64_t size) const override {
    return std::make_unique<FileSource>(File::open(path_, O_RDONLY), offset, size);
  }

 private:
  Path path_;
};

class UncommittedFile final : public BlobStorage {
 public:
  static Result<std::shared_ptr<UncommittedFile>> create(const Path& root, const Id& id) {
    auto path = get_incoming_directory(root) / id.text();
    auto new_file = WB_TRY(File::open(path, O_RDWR | O_CREAT | O_EXCL));
    // The lock tells a node that starts on the same directory that this file is in use.
    new_file->try_lock();
    return std::make_shared<UncommittedFile>(std::move(new_file), std::move(path), get_blob_path(root, id));
  }

  UncommittedFile(std::shared_ptr<File> file, Path path, Path destination)
      : file_(std::move(file)), path_(std::move(path)), destination_(std::move(destination)) {}
  ~UncommittedFile() override {
    if (!is_retained_) ::unlink(path_.c_str());
  }

  File& get_file() { return *file_; }

  std::unique_ptr<Source> open(std::uint64_t offset, std::uint64_t size) const override {
    return std::make_unique<FileSource>(file_, offset, size);
  }

  Status sync() override {
    const std::scoped_lock lock(mutex_);
    // A failure is cached too: the kernel reports lost writes only once, and a second fsync would succeed.
    if (!sync_status_) sync_status_ = move_to_destination();
    return *sync_status_;
  }

  void retain() override { is_retained_ = true; }

 private:
  Status move_to_destination() {
    const auto shard_directory = destination_.parent_path();
    WB_TRY(file_->sync());
    WB_TRY(create_private_directory(shard_directory));
    if (std::rename(path_.c_str(), destination_.c_str()) != 0) return make_storage_error("rename", path_);
    path_ = destination_;
    WB_TRY(sync_directory(shard_directory));
    return sync_directory(shard_directory.parent_path());
  }

  std::shared_ptr<File> file_;
  Path path_;
  Path destination_;
  std::mutex mutex_;
  std::optional<Status> sync_status_;
  std::atomic<bool> is_retained_ = false;
};

class PayloadWriter final : public BlobWriter {
 public:
  PayloadWriter(std::shared_ptr<const Path> root, Id id) : root_(std::move(root)), id_(id) {}

  Status write(std::string_view bytes) override {
    if (write_status_) write_status_ = buffer_or_append(bytes);
    return write_status_;
  }

  Result<Blob> finish() override {
    WB_TRY(write_status_);
    if (!storage_) return Blob(std::move(buffer_), id_);
    WB_TRY(flush());
    return Blob(BlobRef{id_, 0, written_bytes_}, std::move(storage_));
  }

 private:
  Status buffer_or_append(std::string_view bytes) {
    if (bytes.size() > limits::max_document_bytes - written_bytes_ - buffer_.size()) {
      return fail(Code::too_large, "the document is larger than the limit of " +
                                       std::to_string(limits::max_document_bytes / limits::gib) + " GiB");
    }
    const auto buffer_capacity = storage_ ? limits::chunk_bytes / 2 : limits::max_inline_blob_bytes;
    if (buffer_.size() + bytes.size() <= buffer_capacity) {
      buffer_ += bytes;
      return {};
    }
    if (!storage_) storage_ = WB_TRY(UncommittedFile::create(*root_, id_));
    WB_TRY(flush());
    return append(bytes);
  }

  Status flush() {
    WB_TRY(append(buffer_));
    buffer_.clear();
    return {};
  }

  Status append(std::string_view bytes) {
    WB_TRY(storage_->get_file().append(bytes));
    written_bytes_ += bytes.size();
    // Only complete steps, so that no page is modified during its writeback.
    for (; written_bytes_ - writeback_offset_ >= writeback_step_bytes;
         writeback_offset_ += writeback_step_bytes) {
      storage_->get_file().start_writeback(writeback_offset_, writeback_step_bytes);
    }
    return {};
  }

  std::shared_ptr<const Path> root_;
  Id id_;
  std::string buffer_;
  std::shared_ptr<UncommittedFile> storage_;
  std::uint64_t written_bytes_ = 0;
  std::uint64_t writeback_offset_ = 0;
  Status write_status_;
};

}  // namespace

std::unique_ptr<BlobWriter> make_blob_writer(std::shared_ptr<const Path> root, Id id) {
  return std::make_unique<PayloadWriter>(std::move(root), id);
}

Blob make_stored_blob(const Path& root, const BlobRef& ref) {
  return {ref, std::make_shared<StoredFile>(get_blob_path(root, ref.id))};
}

}  // namespace waybill::files
