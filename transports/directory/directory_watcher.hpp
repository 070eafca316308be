#pragma once

#include <deque>

#include "transports/directory/file_io.hpp"

namespace waybill::directory {

// Visits the files under `directory`, down to STANDARD/PARTNER/NAME, without following links. Continues after
// an inaccessible directory, and returns the first such error.
Status visit_files(const Path& directory, const std::function<void(const Path&)>& visit,
                   const std::set<Path>& skipped_directories = {}, int depth = 0);

// Finds the files that are completely written: unchanged for `stable_duration`, and not open for writing. Not
// thread-safe.
class DirectoryWatcher {
 public:
  DirectoryWatcher(std::vector<Path> directories, Duration stable_duration)
      : directories_(std::move(directories)), stable_duration_(stable_duration) {}

  // Oldest first. Rescans the directories only when the candidates of the last scan are exhausted.
  std::vector<Path> find_finished_files(std::size_t max_count, const std::set<Path>& skipped_directories);
  // The first error of the last scan.
  const Status& get_scan_status() const { return scan_status_; }

 private:
  struct FileVersion {
    std::int64_t size = -1;
    std::int64_t changed_ns = 0;

    static FileVersion stat_file(const Path& file);
    bool operator==(const FileVersion&) const = default;
  };
  struct ObservedFile {
    FileVersion version;
    Time unchanged_since;
  };

  void scan(const std::set<Path>& skipped_directories);
  bool is_stable(const Path& file) const;

  const std::vector<Path> directories_;
  const Duration stable_duration_;
  std::map<std::string, ObservedFile> observed_files_;
  std::deque<Path> candidates_;
  Status scan_status_;
};

}  // namespace waybill::directory
