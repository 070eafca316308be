#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>

#include "gateway/base/result.hpp"

// Locates the system's PostgreSQL programs and the account to run them as.
namespace waybill::db {

inline constexpr std::string_view packaged_versions_directory = "/usr/lib/postgresql/";

struct SystemAccount {
  uid_t user = 0;
  gid_t group = 0;
};

// The directory of `initdb` and `postgres`: for the cluster's major version if the cluster exists, otherwise
// the newest.
Result<std::filesystem::path> find_server_programs(const std::filesystem::path& cluster_directory);

// Returns the account to run the server as, since it rejects root, and makes it the owner of
// `cluster_directory`. Returns nullopt if this process is not root.
Result<std::optional<SystemAccount>> prepare_server_account(const std::filesystem::path& cluster_directory);

}  // namespace waybill::db
