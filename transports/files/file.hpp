#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>

#include "gateway/base/stream.hpp"

namespace waybill::files {

// Builds a retryable Code::storage error from errno.
std::unexpected<Error> make_storage_error(std::string_view action, const std::filesystem::path& path);

// Owns the descriptor of an open file or directory. Reading is thread-safe, and still works after a rename or
// unlink.
class File : NonCopyable {
 public:
  // A file that this creates has mode 0600.
  static Result<std::shared_ptr<File>> open(const std::filesystem::path& path, int flags);
  File(int descriptor, std::filesystem::path path) : descriptor_(descriptor), path_(std::move(path)) {}
  ~File() override;

  Status append(std::string_view bytes);
  // Fills `buffer` completely, or fails.
  Status read_at(std::uint64_t offset, std::span<char> buffer) const;
  // Starts asynchronous writeback of the range.
  void start_writeback(std::uint64_t offset, std::uint64_t size);
  Status sync();
  // Returns false if the lock is already held. The lock lasts until the file is closed or the process exits.
  bool try_lock();

 private:
  int descriptor_;
  std::filesystem::path path_;
};

// Creates the directory with mode 0700. Succeeds if it already exists.
Status create_private_directory(const std::filesystem::path& path);
Status sync_directory(const std::filesystem::path& path);

}  // namespace waybill::files
