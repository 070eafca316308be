#include "transports/directory/file_io.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace waybill::directory {
namespace {

class InputFileSource final : public Source {
 public:
  InputFileSource(SharedFd file, std::uint64_t size) : file_(std::move(file)), size_(size) {}

  Result<std::string_view> next() override {
    chunk_.resize(std::min<std::uint64_t>(size_ - offset_, limits::chunk_bytes));
    if (chunk_.empty()) return "";
    const auto count =
        TEMP_FAILURE_RETRY(::pread(*file_, chunk_.data(), chunk_.size(), static_cast<off_t>(offset_)));
    if (count < 0) return make_io_error("read", "the file");
    if (count == 0) return fail(Code::truncated, "the file became shorter while it was read");
    offset_ += count;
    return std::string_view(chunk_).substr(0, count);
  }

 private:
  SharedFd file_;
  const std::uint64_t size_;
  std::uint64_t offset_ = 0;
  std::string chunk_;
};

}  // namespace

std::unexpected<Error> make_io_error(std::string_view action, const Path& path) {
  const auto reason = std::generic_category().message(errno);
  return make_transient_error(Code::storage, "cannot " + std::string(action) + ' ' +
                                                 escape_unprintable(path.string()) + ": " + reason);
}

Result<SharedFd> open_path(const Path& path, int flags) {
  // The umask decides who else may read.
  const int descriptor = ::open(path.c_str(), flags | O_CLOEXEC, DEFFILEMODE);
  if (descriptor < 0) return make_io_error("open", path);
  return SharedFd(new int(descriptor), [](const int* owned) {
    ::close(*owned);
    delete owned;
  });
}

Result<Stream> make_file_stream(SharedFd file) {
  struct stat status{};
  if (::fstat(*file, &status) != 0) return make_io_error("examine", "the file");
  if (!S_ISREG(status.st_mode)) return fail(Code::bad_request, "it is not a regular file");
  const auto size = static_cast<std::uint64_t>(status.st_size);
  if (size > limits::max_document_bytes) {
    return fail(Code::too_large, "the file is over the limit of " +
                                     std::to_string(limits::max_document_bytes / limits::gib) + " GiB");
  }
  return Stream{size,
                [file = std::move(file), size] { return std::make_unique<InputFileSource>(file, size); }};
}

Status ensure_directories(const Path& directory) {
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  errno = error.value();
  return error ? Status(make_io_error("create", directory)) : Status();
}

Result<std::vector<std::filesystem::directory_entry>> list_directory(const Path& directory) {
  std::vector<std::filesystem::directory_entry> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error); !error && entry != end(entry);
       entry.increment(error))
    entries.push_back(*entry);
  errno = error.value();
  if (error) return make_io_error("list", directory);
  return entries;
}

Status check_access(const Path& directory, int mode) {
  if (::faccessat(AT_FDCWD, directory.c_str(), mode, AT_EACCESS) == 0) return {};
  return make_io_error("access", directory);
}

Status write_file(const Path& path, const Stream& content) {
  // A new inode, since a stalled node may still have the old one open.
  ::unlink(path.c_str());
  const auto file = WB_TRY(open_path(path, O_WRONLY | O_CREAT | O_EXCL));
  const auto source = content.open();
  for (std::string_view remaining;;) {
    if (remaining.empty()) remaining = WB_TRY(source->next());
    if (remaining.empty()) return {};
    const auto count = TEMP_FAILURE_RETRY(::write(*file, remaining.begin(), remaining.size()));
    if (count < 0) return make_io_error("write", path);
    remaining.remove_prefix(count);
  }
}

Result<bool> move_if_absent(const Path& from, const Path& to) {
  if (::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return true;
  // NFS does not support RENAME_NOREPLACE, but link(2) does not replace either.
  if (errno == EINVAL && ::link(from.c_str(), to.c_str()) == 0 && ::unlink(from.c_str()) == 0) return true;
  if (errno == EEXIST) return false;
  return make_io_error("move a file to", to);
}

Status sync_paths(const std::set<Path>& paths) {
  // Above this count, one syncfs(2) is faster than an fsync(2) for each path.
  constexpr std::size_t max_individual_syncs = 16;
  for (const auto& path : paths) {
    const auto file = WB_TRY(open_path(path, O_RDONLY));
    if ((paths.size() > max_individual_syncs ? ::syncfs(*file) : ::fsync(*file)) != 0)
      return make_io_error("sync", path);
    if (paths.size() > max_individual_syncs) break;
  }
  return {};
}

bool path_exists(const Path& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0 || (errno != ENOENT && errno != ENAMETOOLONG);
}

bool is_temporary_name(std::string_view name) {
  constexpr std::array suffixes{".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", "~"};
  const auto lowercase_name = to_lowercase(name);
  return name.starts_with('.') || name.starts_with("~$") || lowercase_name == "thumbs.db" ||
         lowercase_name == "desktop.ini" ||
         std::ranges::any_of(suffixes, [&](const char* suffix) { return lowercase_name.ends_with(suffix); });
}

Path make_unique_path(const Path& path) {
  constexpr std::size_t random_digit_count = 12;
  const auto id = Id::make().text();
  return path.parent_path() /
         (path.stem().string() + '-' + id.substr(id.size() - random_digit_count) + path.extension().string());
}

}  // namespace waybill::directory
