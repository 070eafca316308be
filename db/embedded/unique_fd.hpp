#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <filesystem>

#include "gateway/base/result.hpp"
#include "gateway/base/strings.hpp"

namespace waybill::db {

// Builds a storage error from errno.
inline std::unexpected<Error> make_path_error(const std::string& action, const std::filesystem::path& path) {
  const auto reason = std::generic_category().message(errno);
  return fail(Code::storage, "cannot " + action + ' ' + quote(path.string()) + ": " + reason);
}

// Owns the descriptor of an open file or directory, and closes it on destruction. Move-only.
class UniqueFd {
 public:
  static Result<UniqueFd> open(const std::filesystem::path& file_path, int flags) {
    return adopt(::open(file_path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR), file_path);
  }

  // Takes ownership of the return value of a system call. If it is negative, returns the error in errno.
  static Result<UniqueFd> adopt(int fd, const std::filesystem::path& file_path) {
    if (fd < 0) return make_path_error("open", file_path);
    return UniqueFd(fd, file_path);
  }

  UniqueFd(UniqueFd&& other) noexcept : fd_(std::exchange(other.fd_, -1)), path_(std::move(other.path_)) {}
  ~UniqueFd() {
    if (fd_ >= 0) ::close(fd_);
  }

  int get() const { return fd_; }
  const std::filesystem::path& get_path() const { return path_; }

  // Returns false if the lock is already held. The lock lasts until every process that inherited this
  // descriptor has exited.
  Result<bool> try_lock() const {
    if (::flock(fd_, LOCK_EX | LOCK_NB) == 0) return true;
    if (errno == EWOULDBLOCK) return false;
    return make_path_error("lock", path_);
  }

 private:
  UniqueFd(int get, std::filesystem::path path) : fd_(get), path_(std::move(path)) {}

  int fd_;
  std::filesystem::path path_;
};

}  // namespace waybill::db
