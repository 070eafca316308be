#include "transports/directory/staging.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cstdio>

namespace waybill::directory {

Status StagingDirectory::acquire() {
  if (!path_.empty() && check_ownership()) return {};
  WB_TRY(ensure_directories(owner_parent_));
  const auto name = Id::make().text();
  const auto target = owner_parent_ / name;
  const auto owners = WB_TRY(list_directory(owner_parent_));
  const auto previous = std::ranges::find_if(
      owners, [](const auto& entry) { return Id::parse(entry.path().filename().native()).has_value(); });
  if (previous == owners.end()) {
    WB_TRY(create(name));
  } else if (::rename(previous->path().c_str(), target.c_str()) != 0) {
    return make_io_error("take over", previous->path());
  }
  WB_TRY(adopt_legacy_files(target));
  WB_TRY(sync_paths({parent_, owner_parent_, target}));
  path_ = target;
  return {};
}

Status StagingDirectory::check_ownership() const {
  struct stat status{};
  if (::stat(path_.c_str(), &status) == 0) return {};
  if (errno == ENOENT)
    return make_transient_error(Code::unavailable,
                                "another node has taken over " + escape_unprintable(parent_.native()));
  return make_io_error("examine", path_);
}

// A rename replaces only an empty directory, so of two nodes that create it at once, one fails.
Status StagingDirectory::create(const std::string& name) const {
  const auto temporary = parent_ / name;
  WB_TRY(ensure_directories(temporary / name));
  if (::rename(temporary.c_str(), owner_parent_.c_str()) == 0) return {};
  auto failure = make_io_error("create", owner_parent_);
  std::error_code ignored;
  std::filesystem::remove_all(temporary, ignored);
  return failure;
}

// An earlier version staged its files in the parent, and may have left a batch unconfirmed.
Status StagingDirectory::adopt_legacy_files(const Path& target) const {
  for (const auto& entry : WB_TRY(list_directory(parent_))) {
    if (entry.path().has_extension()) WB_TRY(move_if_absent(entry.path(), target / entry.path().filename()));
  }
  return {};
}

}  // namespace waybill::directory
