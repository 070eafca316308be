#pragma once

#include <sys/types.h>

#include "db/embedded/unique_fd.hpp"
#include "db/sql/session.hpp"

namespace waybill::db {

// A running pg_dump or pg_restore process. Source reads its stdout, and Sink writes to its stdin. The
// destructor kills it unless finish() was called. Not thread-safe.
class PgToolProcess final : public Source, public Sink {
 public:
  // Prefers the packaged `program` whose major version matches the server of `session`.
  static Result<std::unique_ptr<PgToolProcess>> start(const std::string& program,
                                                      std::vector<std::string> options, Session& session,
                                                      const std::string& connection_string);
  PgToolProcess(std::string program, UniqueFd socket_fd, UniqueFd stderr_fd)
      : program_(std::move(program)), socket_fd_(std::move(socket_fd)), stderr_fd_(std::move(stderr_fd)) {}
  ~PgToolProcess() override;

  Result<std::string_view> next() override;
  Status write(std::string_view bytes) override;
  // Closes the process's stdin and waits for it to exit. The error message is the start of its stderr.
  Status finish();

 private:
  const std::string program_;
  const UniqueFd socket_fd_;
  const UniqueFd stderr_fd_;
  pid_t pid_ = 0;
  std::string buffer_;
};

}  // namespace waybill::db
