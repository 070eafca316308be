#include "transports/files/file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>

namespace waybill::files {

std::unexpected<Error> make_storage_error(std::string_view action, const std::filesystem::path& path) {
  const auto reason = std::generic_category().message(errno);
  return make_transient_error(Code::storage,
                              "cannot " + std::string(action) + " " + path.string() + ": " + reason);
}

Result<std::shared_ptr<File>> File::open(const std::filesystem::path& path, int flags) {
  const int descriptor = ::open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (descriptor >= 0) return std::make_shared<File>(descriptor, path);
  if (errno == ENOENT && (flags & (O_CREAT | O_DIRECTORY)) == 0) {
    return fail(Code::storage, "the payload file " + path.string() + " is missing");
  }
  return make_storage_error("open", path);
}

File::~File() { ::close(descriptor_); }

Status File::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto byte_count = TEMP_FAILURE_RETRY(::write(descriptor_, bytes.data(), bytes.size()));
    if (byte_count < 0) return make_storage_error("write", path_);
    bytes.remove_prefix(byte_count);
  }
  return {};
}

Status File::read_at(std::uint64_t offset, std::span<char> buffer) const {
  while (!buffer.empty()) {
    const auto byte_count =
        TEMP_FAILURE_RETRY(::pread(descriptor_, buffer.data(), buffer.size(), static_cast<off_t>(offset)));
    if (byte_count < 0) return make_storage_error("read", path_);
    if (byte_count == 0) {
      return fail(Code::storage, "the payload file " + path_.string() + " is shorter than what was stored");
    }
    buffer = buffer.subspan(byte_count);
    offset += byte_count;
  }
  return {};
}

void File::start_writeback(std::uint64_t offset, std::uint64_t size) {
  // Only a hint: sync() reports any error.
  ::sync_file_range(descriptor_, static_cast<off_t>(offset), static_cast<off_t>(size), SYNC_FILE_RANGE_WRITE);
}

Status File::sync() {
  if (::fsync(descriptor_) != 0) return make_storage_error("sync", path_);
  return {};
}

bool File::try_lock() { return ::flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; }

Status create_private_directory(const std::filesystem::path& path) {
  if (::mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) return make_storage_error("create", path);
  return {};
}

Status sync_directory(const std::filesystem::path& path) {
  const auto directory = WB_TRY(File::open(path, O_RDONLY | O_DIRECTORY));
  return directory->sync();
}

}  // namespace waybill::files
