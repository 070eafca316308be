#pragma once

#include <stop_token>

#include "db/embedded/server_process.hpp"

namespace waybill::db {

// The files of the embedded database: data_dir/postgres, with postgres.lock and postgres.log beside it. Holds
// the lock on postgres.lock for its lifetime.
class EmbeddedCluster {
 public:
  // Fails with Code::conflict if another gateway holds the lock.
  static Result<EmbeddedCluster> acquire(const std::filesystem::path& data_dir);

  // Creates the cluster if there is none, and returns a server that accepts connections.
  Result<ServerProcess> start_server(const std::stop_token& stop) const;
  // Moves the log's contents to postgres.log.1 once it reaches max_log_bytes.
  void rotate_log() const;

  const std::filesystem::path& get_directory() const { return directory_; }

 private:
  EmbeddedCluster(std::filesystem::path directory, UniqueFd lock, UniqueFd log)
      : directory_(std::move(directory)), lock_fd_(std::move(lock)), log_fd_(std::move(log)) {}

  Status create(const std::stop_token& stop) const;
  Result<ServerProcess> spawn_program(const std::filesystem::path& directory, const std::string& program,
                                      std::vector<std::string> arguments, const std::stop_token& stop) const;
  std::streamoff get_log_size() const;
  std::unexpected<Error> make_startup_error(const std::string& description, std::streamoff log_offset) const;

  std::filesystem::path directory_;
  UniqueFd lock_fd_;
  UniqueFd log_fd_;
};

inline constexpr std::string_view embedded_user = "waybill";
inline constexpr std::string_view embedded_socket = ".s.PGSQL.5432";

}  // namespace waybill::db
