#include "transports/directory/directory_watcher.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

namespace waybill::directory {
namespace {

// The kernel grants a read lease only while nobody has the file open for writing. It cannot tell for
// another user's file, or another machine's writer.
bool is_open_for_writing(const Path& path) {
  const auto file = open_path(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  if (!file) return false;
  // If a writer opens the file while the lease is held, the default SIGIO would terminate this process.
  ::fcntl(**file, F_SETSIG, SIGURG);
  return ::fcntl(**file, F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;
}

}  // namespace

Status visit_files(const Path& directory, const std::function<void(const Path&)>& visit,
                   const std::set<Path>& skipped_directories, int depth) {
  constexpr int max_depth = 2;
  const auto entries = WB_TRY(list_directory(directory));
  const bool skips_files = skipped_directories.contains(directory);
  // Claiming a file removes it from its directory.
  const auto access_status = check_access(directory, W_OK | X_OK);
  Status status;
  for (const auto& entry : entries) {
    if (is_temporary_name(entry.path().filename().native())) continue;
    std::error_code ignored_error;
    Status visit_status;
    if (entry.is_symlink(ignored_error) || !entry.is_directory(ignored_error)) {
      visit_status = access_status;
      if (access_status && !skips_files) visit(entry.path());
    } else if (depth + 1 < max_depth || (depth < max_depth && !skipped_directories.contains(entry.path()))) {
      visit_status = visit_files(entry.path(), visit, skipped_directories, depth + 1);
    }
    if (status && !visit_status && path_exists(entry.path())) status = visit_status;
  }
  return status;
}

DirectoryWatcher::FileVersion DirectoryWatcher::FileVersion::stat_file(const Path& file) {
  struct stat status{};
  if (::lstat(file.c_str(), &status) != 0) return {};
  const auto changed =
      std::chrono::seconds(status.st_ctim.tv_sec) + std::chrono::nanoseconds(status.st_ctim.tv_nsec);
  return {status.st_size, changed.count()};
}

// Uses this node's clock, since that of a file server may differ.
void DirectoryWatcher::scan(const std::set<Path>& skipped_directories) {
  scan_status_ = {};
  std::map<std::string, ObservedFile> current;
  std::vector<std::pair<std::int64_t, Path>> stable_files;
  const auto time = now();
  for (const auto& directory : directories_) {
    const auto visit_status = visit_files(
        directory,
        [&](const Path& file) {
          const auto version = FileVersion::stat_file(file);
          const auto previous = observed_files_.find(file.native());
          const auto unchanged_since =
              previous != observed_files_.end() && previous->second.version == version
                  ? previous->second.unchanged_since
                  : time;
          current[file.native()] = {version, unchanged_since};
          if (unchanged_since + stable_duration_ <= time && !file.native().ends_with(fields_suffix))
            stable_files.emplace_back(version.changed_ns, file);
        },
        skipped_directories);
    if (scan_status_) scan_status_ = visit_status;
  }
  observed_files_ = std::move(current);
  std::ranges::sort(stable_files);
  for (auto& entry : stable_files) candidates_.push_back(std::move(entry.second));
}

bool DirectoryWatcher::is_stable(const Path& file) const {
  const auto observed = observed_files_.find(file.native());
  return observed != observed_files_.end() && observed->second.unchanged_since + stable_duration_ <= now() &&
         observed->second.version == FileVersion::stat_file(file) && !is_open_for_writing(file);
}

std::vector<Path> DirectoryWatcher::find_finished_files(std::size_t max_count,
                                                        const std::set<Path>& skipped_directories) {
  if (candidates_.empty()) scan(skipped_directories);
  std::vector<Path> files;
  for (; !candidates_.empty() && files.size() < max_count; candidates_.pop_front()) {
    const auto& file = candidates_.front();
    if (skipped_directories.contains(file.parent_path())) continue;
    const auto fields = Path(file) += fields_suffix;
    if (is_stable(file) && (!path_exists(fields) || is_stable(fields))) files.push_back(file);
  }
  return files;
}

}  // namespace waybill::directory
