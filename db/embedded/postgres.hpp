#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "gateway/base/stream.hpp"

namespace waybill::db {

// A private PostgreSQL server, reachable only through its own Unix socket. A supervisor thread restarts it if
// it exits, and the destructor stops it.
class EmbeddedPostgres : public NonCopyable {
 public:
  // Creates the cluster under `data_dir` if there is none, and returns once it accepts connections.
  static Result<std::unique_ptr<EmbeddedPostgres>> start(const std::filesystem::path& data_dir);

  // For a command that may run beside a gateway: uses that gateway's server, or else starts it. Creates
  // nothing.
  static Result<std::unique_ptr<EmbeddedPostgres>> attach_or_start(const std::filesystem::path& data_dir);

  // For libpq, within this process and its children.
  virtual std::string get_connection_string() const = 0;
};

}  // namespace waybill::db
