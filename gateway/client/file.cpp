#include "gateway/client/file.hpp"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "gateway/base/limits.hpp"
#include "gateway/base/strings.hpp"

namespace waybill::client {
namespace {

std::unexpected<Error> make_file_error(std::string_view action, const std::string& name) {
  const int error_number = errno;
  return fail(Code::storage, "cannot " + std::string(action) + " " + name + ": " +
                                 std::generic_category().message(error_number));
}

class FileSource final : public Source {
 public:
  FileSource(std::shared_ptr<const File> file, std::uint64_t offset, std::uint64_t size)
      : file_(std::move(file)), offset_(offset), remaining_bytes_(size) {}

  Result<std::string_view> next() override {
    chunk_.resize(std::min<std::uint64_t>(remaining_bytes_, limits::chunk_bytes));
    WB_TRY(file_->read_at(offset_, chunk_));
    offset_ += chunk_.size();
    remaining_bytes_ -= chunk_.size();
    return chunk_;
  }

 private:
  std::shared_ptr<const File> file_;
  std::uint64_t offset_;
  std::uint64_t remaining_bytes_;
  std::string chunk_;
};

}  // namespace

Result<std::shared_ptr<File>> File::open(const std::filesystem::path& path, int flags, mode_t mode) {
  auto name = quote(path.string());
  const int descriptor = ::open(path.c_str(), flags | O_CLOEXEC, mode);
  if (descriptor < 0) return make_file_error("open", name);
  return std::make_shared<File>(descriptor, std::move(name));
}

Result<std::shared_ptr<File>> File::create_temporary() {
  std::error_code error;
  const auto directory = std::filesystem::temp_directory_path(error);
  if (error) return fail(Code::storage, "cannot use the directory for temporary files: " + error.message());
  auto name = "a temporary file in " + quote(directory.string());
  auto path = (directory / "waybill-XXXXXX").string();
  const int descriptor = ::mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) return make_file_error("create", name);
  ::unlink(path.c_str());
  return std::make_shared<File>(descriptor, std::move(name));
}

Result<std::shared_ptr<File>> File::create_in_memory() {
  const std::string name = "a file in memory";
  const int descriptor = ::memfd_create("waybill", MFD_CLOEXEC);
  if (descriptor < 0) return make_file_error("create", name);
  return std::make_shared<File>(descriptor, name);
}

std::shared_ptr<File> File::duplicate_standard_stream(int descriptor) {
  return std::make_shared<File>(::fcntl(descriptor, F_DUPFD_CLOEXEC, 0),
                                descriptor == STDIN_FILENO ? "standard input" : "standard output");
}

File::~File() { ::close(descriptor_); }

Result<std::uint64_t> File::size() const {
  struct stat file_stat{};
  if (::fstat(descriptor_, &file_stat) != 0) return make_errno_error("examine");
  return file_stat.st_size;
}

Status File::read_at(std::uint64_t offset, std::string& buffer) const {
  for (std::size_t bytes_read = 0; bytes_read < buffer.size();) {
    const auto byte_count =
        TEMP_FAILURE_RETRY(::pread(descriptor_, buffer.data() + bytes_read, buffer.size() - bytes_read,
                                   static_cast<off_t>(offset + bytes_read)));
    if (byte_count < 0) return make_errno_error("read");
    if (byte_count == 0) return fail(Code::truncated, name_ + " became shorter while it was being read");
    bytes_read += byte_count;
  }
  return {};
}

Status File::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto byte_count = TEMP_FAILURE_RETRY(::write(descriptor_, bytes.data(), bytes.size()));
    if (byte_count < 0) return make_errno_error("write to");
    bytes.remove_prefix(byte_count);
  }
  return {};
}

Status File::truncate(std::uint64_t size) {
  const auto end = static_cast<off_t>(size);
  if (::ftruncate(descriptor_, end) != 0 || ::lseek(descriptor_, end, SEEK_SET) != end) {
    return make_errno_error("shorten");
  }
  return {};
}

Status File::sync() {
  if (::fdatasync(descriptor_) != 0) return make_errno_error("sync");
  return {};
}

std::unexpected<Error> File::make_errno_error(std::string_view action) const {
  return make_file_error(action, name_);
}

Stream make_file_stream(std::shared_ptr<const File> file, std::uint64_t offset, std::uint64_t size) {
  return {size, [file = std::move(file), offset, size] {
            return std::make_unique<FileSource>(file, offset, size);
          }};
}

Result<Stream> spool_to_temp_file(const File& pipe) {
  const auto temp_file = WB_TRY(File::create_temporary());
  std::string chunk(limits::chunk_bytes, '\0');
  for (std::uint64_t size = 0; size <= limits::max_document_bytes;) {
    const auto byte_count = TEMP_FAILURE_RETRY(::read(pipe.descriptor(), chunk.data(), chunk.size()));
    if (byte_count < 0) return pipe.make_errno_error("read");
    if (byte_count == 0) return make_file_stream(temp_file, 0, size);
    WB_TRY(temp_file->write(std::string_view(chunk).substr(0, byte_count)));
    size += byte_count;
  }
  return fail(Code::too_large, "the input is larger than the limit of " +
                                   std::to_string(limits::max_document_bytes) + " bytes");
}

Status sync_parent_directory(const std::filesystem::path& file) {
  const auto directory = WB_TRY(File::open(file.has_parent_path() ? file.parent_path() : "."));
  return directory->sync();
}

}  // namespace waybill::client
