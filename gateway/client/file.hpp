#pragma once

#include <fcntl.h>

#include <filesystem>
#include <memory>

#include "gateway/base/stream.hpp"

namespace waybill::client {

// Owns a file descriptor (close-on-exec). Error messages include the file name. Has no internal locking.
class File final : public Sink {
 public:
  static Result<std::shared_ptr<File>> open(const std::filesystem::path& path, int flags = O_RDONLY,
                                            mode_t mode = 0600);
  // The file is unlinked at once, so it is deleted when closed.
  static Result<std::shared_ptr<File>> create_temporary();
  static Result<std::shared_ptr<File>> create_in_memory();
  // Duplicates stdin or stdout, so the original descriptor stays open.
  static std::shared_ptr<File> duplicate_standard_stream(int descriptor);

  File(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {}
  ~File() override;

  int descriptor() const { return descriptor_; }
  Result<std::uint64_t> size() const;
  // Reads exactly buffer.size() bytes, or fails.
  Status read_at(std::uint64_t offset, std::string& buffer) const;
  Status write(std::string_view bytes) override;
  // Also moves the write position to the new end.
  Status truncate(std::uint64_t size);
  Status sync();
  // Builds an error from errno; call it right after the failed system call.
  std::unexpected<Error> make_errno_error(std::string_view action) const;

 private:
  int descriptor_;
  std::string name_;
};

Stream make_file_stream(std::shared_ptr<const File> file, std::uint64_t offset, std::uint64_t size);
// Copies the remaining input of `pipe` to a temporary file, and returns a stream over it.
Result<Stream> spool_to_temp_file(const File& pipe);
// Syncs the directory that contains `file`, making its entries durable.
Status sync_parent_directory(const std::filesystem::path& file);

}  // namespace waybill::client
