#pragma once

#include "transports/directory/file_io.hpp"

namespace waybill::directory {

// Elects the node that reads a shared directory. The holder of the file lock touches the file as a heartbeat.
// While the heartbeat stops, as when the holder is frozen, the other nodes read too. Two readers only
// duplicate work: a rename claims each file once, and fixes its id. Not thread-safe.
class ReaderLock {
 public:
  static Result<ReaderLock> open(const Path& path);

  // Whether this node is to read now. Also the holder's heartbeat.
  Result<bool> try_acquire();

 private:
  ReaderLock(Path path, SharedFd file) : path_(std::move(path)), file_(std::move(file)) {}

  Path path_;
  SharedFd file_;
  bool is_locked_ = false;
  std::int64_t heartbeat_ns_ = 0;
  // When `heartbeat_ns_` last changed, by this node's clock.
  Time heartbeat_seen_at_ = now();
};

}  // namespace waybill::directory
