#include "transports/directory/reader_lock.hpp"

#include <sys/file.h>
#include <sys/stat.h>

namespace waybill::directory {
namespace {

constexpr std::chrono::seconds reader_heartbeat_timeout{8};

}  // namespace

Result<ReaderLock> ReaderLock::open(const Path& path) {
  auto file = WB_TRY(open_path(path, O_RDWR | O_CREAT | O_NOFOLLOW));
  return ReaderLock(path, std::move(file));
}

Result<bool> ReaderLock::try_acquire() {
  is_locked_ = is_locked_ || ::flock(*file_, LOCK_EX | LOCK_NB) == 0;
  if (is_locked_)
    return ::futimens(*file_, nullptr) == 0 ? Result<bool>(true) : make_io_error("touch", path_);
  if (errno != EWOULDBLOCK) return make_io_error("lock", path_);
  struct stat status{};
  if (::fstat(*file_, &status) != 0) return make_io_error("examine", path_);
  const auto heartbeat =
      std::chrono::seconds(status.st_mtim.tv_sec) + std::chrono::nanoseconds(status.st_mtim.tv_nsec);
  if (std::exchange(heartbeat_ns_, heartbeat.count()) != heartbeat.count()) heartbeat_seen_at_ = now();
  return now() > heartbeat_seen_at_ + reader_heartbeat_timeout;
}

}  // namespace waybill::directory
