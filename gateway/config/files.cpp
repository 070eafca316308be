#include "gateway/config/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <fstream>

#include "gateway/base/limits.hpp"
#include "gateway/base/strings.hpp"

namespace waybill::config {
namespace {

Status sync_directory(const std::filesystem::path& directory) {
  const int descriptor = ::open((directory / ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const bool synced = descriptor >= 0 && ::fsync(descriptor) == 0;
  const auto reason = std::generic_category().message(errno);
  if (descriptor >= 0) ::close(descriptor);
  if (!synced) return fail(Code::storage, "cannot sync " + quote(directory.string()) + ": " + reason);
  return {};
}

}  // namespace

Result<std::string> read_file(const std::filesystem::path& file, std::size_t max_bytes) {
  std::ifstream input(file, std::ios::binary);
  std::string bytes;
  std::array<char, 16 * limits::kib> chunk{};
  while (input && bytes.size() <= max_bytes) {
    input.read(chunk.data(), chunk.size());
    bytes.append(chunk.data(), static_cast<std::size_t>(input.gcount()));
  }
  if (bytes.size() > max_bytes) {
    return fail(Code::too_large, "it is larger than " + std::to_string(max_bytes / limits::mib) + " MiB");
  }
  if (!input.eof()) return fail(Code::configuration, std::generic_category().message(errno));
  return bytes;
}

Status create_file(const std::filesystem::path& path, std::string_view contents, unsigned mode) {
  const int descriptor = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (descriptor < 0 && errno == EEXIST) {
    return fail(Code::conflict,
                quote(path.string()) + " exists already, and is never overwritten; choose another directory");
  }
  // A short write sets no errno, and means that the disk is full.
  if (descriptor >= 0) errno = ENOSPC;
  const bool written = descriptor >= 0 &&
                       ::write(descriptor, contents.data(), contents.size()) == std::ssize(contents) &&
                       ::fsync(descriptor) == 0;
  const auto reason = std::generic_category().message(errno);
  if (descriptor >= 0) ::close(descriptor);
  if (written) return sync_directory(path.parent_path());
  if (descriptor >= 0) ::unlink(path.c_str());
  return fail(Code::storage, "cannot write " + quote(path.string()) + ": " + reason);
}

Status create_files(const std::filesystem::path& directory, const std::vector<NewFile>& files) {
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  if (error)
    return fail(Code::storage, "cannot create " + quote(directory.string()) + ": " + error.message());
  for (auto file = files.begin(); file != files.end(); ++file) {
    auto created = create_file(directory / file->name, file->contents, file->mode);
    if (created) continue;
    while (file != files.begin()) std::filesystem::remove(directory / (--file)->name, error);
    return created;
  }
  return {};
}

}  // namespace waybill::config
