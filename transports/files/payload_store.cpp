#include "transports/files/payload_store.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "gateway/base/limits.hpp"
#include "transports/files/blobs.hpp"
#include "transports/files/file.hpp"

namespace waybill::files {
namespace {

// A file is locked from before its first byte is written until the commit that refers to it has finished.
bool is_unlocked(const Path& path) {
  const auto file = File::open(path, O_RDWR);
  return file && (*file)->try_lock();
}

bool is_modified_before(const Path& path, Time cutoff) {
  struct stat file_stat{};
  return ::stat(path.c_str(), &file_stat) == 0 && Time(std::chrono::seconds(file_stat.st_mtime)) < cutoff;
}

Status remove_file(const Path& path) {
  if (::unlink(path.c_str()) != 0 && errno != ENOENT) return make_storage_error("remove", path);
  return {};
}

class FilePayloadStore final : public PayloadStore {
 public:
  explicit FilePayloadStore(const Path& root) : root_(std::make_shared<const Path>(root)) {}

  std::unique_ptr<BlobWriter> create_with_id(Id id) override { return make_blob_writer(root_, id); }
  Blob find(const BlobRef& ref) override { return make_stored_blob(*root_, ref); }
  Status remove(Id blob) override { return remove_file(get_blob_path(*root_, blob)); }

  Result<std::optional<std::uint64_t>> get_blob_size(Id blob) override {
    const auto path = get_blob_path(*root_, blob);
    if (struct stat file_stat{}; ::stat(path.c_str(), &file_stat) == 0) return file_stat.st_size;
    if (errno == ENOENT) return std::nullopt;
    return make_storage_error("examine", path);
  }

  Status list_blobs(Time cutoff, const Visitor& visit) override {
    constexpr std::size_t max_ids_per_visit = 1000;
    std::vector<Id> ids;
    std::error_code error;
    std::filesystem::recursive_directory_iterator entry(
        *root_, std::filesystem::directory_options::skip_permission_denied, error);
    for (; !error && entry != end(entry); entry.increment(error)) {
      const auto& path = entry->path();
      const auto id = Id::parse(path.filename().string());
      if (id && path == get_blob_path(*root_, *id) && is_modified_before(path, cutoff) && is_unlocked(path))
        ids.push_back(*id);
      if (ids.size() == max_ids_per_visit) WB_TRY(visit(std::exchange(ids, {})));
    }
    if (error)
      return make_transient_error(Code::storage, "cannot list " + get_location() + ": " + error.message());
    return ids.empty() ? Status() : visit(ids);
  }

  Status write_marker_file(const std::string& name, const std::string& text) override {
    const auto temp_path = get_incoming_directory(*root_) / Id::make().text();
    const auto file = WB_TRY(File::open(temp_path, O_RDWR | O_CREAT | O_EXCL));
    file->try_lock();
    WB_TRY(file->append(text));
    WB_TRY(file->sync());
    if (std::rename(temp_path.c_str(), (*root_ / name).c_str()) != 0)
      return make_storage_error("rename", temp_path);
    return sync_directory(*root_);
  }

  Result<std::optional<std::string>> read_marker_file(const std::string& name) override {
    const auto path = *root_ / name;
    struct stat file_stat{};
    if (::stat(path.c_str(), &file_stat) != 0) {
      if (errno == ENOENT) return std::nullopt;
      return make_storage_error("read", path);
    }
    std::string text(std::min<std::size_t>(file_stat.st_size, limits::kib), '\0');
    const auto file = WB_TRY(File::open(path, O_RDONLY));
    WB_TRY(file->read_at(0, text));
    return text;
  }

  Status remove_marker_file(const std::string& name) override { return remove_file(*root_ / name); }
  std::string get_location() const override { return root_->string(); }

 private:
  std::shared_ptr<const Path> root_;
};

Status create_directories_durably(const Path& directory) {
  std::error_code ignored_error;
  if (std::filesystem::is_directory(directory, ignored_error)) return {};
  WB_TRY(create_directories_durably(directory.parent_path()));
  WB_TRY(create_private_directory(directory));
  return sync_directory(directory.parent_path());
}

Status remove_incomplete_files(const Path& directory) {
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(directory, error)) {
    // Another node may have just created this empty file and be about to lock it.
    std::error_code size_error;
    if (entry.file_size(size_error) == 0 &&
        !is_modified_before(entry, get_wall_time() - std::chrono::minutes(1)))
      continue;
    if (is_unlocked(entry)) ::unlink(entry.path().c_str());
  }
  if (error) return fail(Code::storage, "cannot list " + directory.string() + ": " + error.message());
  return {};
}

}  // namespace

Result<std::unique_ptr<PayloadStore>> open_payload_store(const Path& directory) {
  const auto root = std::filesystem::absolute(directory);
  WB_TRY(create_directories_durably(get_incoming_directory(root)));
  WB_TRY(remove_incomplete_files(get_incoming_directory(root)));
  return std::make_unique<FilePayloadStore>(root);
}

}  // namespace waybill::files
