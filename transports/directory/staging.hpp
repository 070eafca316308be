#pragma once

#include "transports/directory/file_io.hpp"

namespace waybill::directory {

// The one directory in which outgoing files are staged, used as a fencing token. A node acquires it by
// renaming it to a name that is never used again. Every path of the previous owner then fails, however long
// that node was stalled, and the markers of what it delivered pass to the new owner.
class StagingDirectory {
 public:
  explicit StagingDirectory(Path parent) : parent_(std::move(parent)) {}

  // Does nothing while this node is the owner.
  Status acquire();
  Status check_ownership() const;
  const Path& get_path() const { return path_; }

 private:
  Status create(const std::string& name) const;
  Status adopt_legacy_files(const Path& target) const;

  const Path parent_;
  const Path owner_parent_ = parent_ / "owner";
  Path path_;
};

}  // namespace waybill::directory
