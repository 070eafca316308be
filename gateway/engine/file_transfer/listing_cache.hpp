#pragma once

#include <mutex>

#include "gateway/interfaces/remote_clients.hpp"

namespace waybill::engine {

// Looks files up in the directory listing where stat_file() is inconclusive. Thread-safe; concurrent callers
// share one listing. `remote` must outlive it.
class ListingCache {
 public:
  explicit ListingCache(RemoteDirectory& remote, std::string subdirectory = "")
      : remote_(remote), subdirectory_(std::move(subdirectory)) {}

  // The file's entry in a listing that was requested after `not_before`; nullopt if it is not listed.
  Result<std::optional<ListedFile>> find_file(const std::string& name, Time not_before = now());

 private:
  RemoteDirectory& remote_;
  const std::string subdirectory_;
  std::mutex mutex_;
  std::optional<Time> requested_at_;
  std::vector<ListedFile> files_;
};

}  // namespace waybill::engine
