#pragma once

#include <openssl/ssl.h>

#include <array>
#include <memory>

#include "gateway/model/settings.hpp"

namespace waybill::http {

struct TlsSessionDeleter {
  void operator()(SSL* session) const { SSL_free(session); }
};
using TlsSession = std::unique_ptr<SSL, TlsSessionDeleter>;

// A port's certificate and key, reloaded when their files change. Not thread-safe.
class TlsIdentity {
 public:
  static Result<TlsIdentity> load(const TlsFiles& files, bool request_client_certificates);

  // Creates the session for a new connection. While the files are invalid or partly written, uses the last
  // valid pair.
  TlsSession start_session(int socket);

 private:
  using Context = std::shared_ptr<SSL_CTX>;
  // Each file's inode, size and time of change.
  using FileVersions = std::array<std::array<std::int64_t, 4>, 2>;

  TlsIdentity(TlsFiles files, bool request_client_certificates)
      : files_(std::move(files)), request_client_certificates_(request_client_certificates) {}
  FileVersions read_file_versions() const;
  Status reload();

  TlsFiles files_;
  bool request_client_certificates_;
  FileVersions file_versions_{};
  Context context_;
};

}  // namespace waybill::http
